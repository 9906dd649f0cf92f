find_package(nlohmann_json 3.10 REQUIRED)
find_package(LibArchive REQUIRED)
pkg_check_modules(nettle REQUIRED IMPORTED_TARGET nettle)

fp_add_folder(fp_reports)
target_link_libraries(fp_reports
  PUBLIC fp_record
  PRIVATE nlohmann_json::nlohmann_json LibArchive::LibArchive PkgConfig::nettle)

include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
fp_embed_text(fp_reports page_style html/page.css)
fp_embed_text(fp_reports run_page_script html/widgets.js html/verdict.js html/run_data.js html/fabric_data.js
              html/finding_places.js html/heat_map.js html/fabric_drawing.js html/fabric_section.js html/pair_matrix.js
              html/link_detail.js html/run_page.js)
fp_embed_text(fp_reports history_page_script html/widgets.js html/verdict.js html/history_page.js)
