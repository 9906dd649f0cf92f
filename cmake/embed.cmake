# Compiles text files into a target, with the hash that a page's Content-Security-Policy allows them by.

# The base64 of a SHA-256 given in hexadecimal: three digits make two letters.
function(fp_base64_of_digest out digest)
  set(alphabet "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/")
  set(letters "")
  foreach(at RANGE 0 63 3)
    string(SUBSTRING "${digest}00" ${at} 3 digits)
    math(EXPR high "0x${digits} / 64")
    math(EXPR low "0x${digits} % 64")
    foreach(index IN ITEMS ${high} ${low})
      string(SUBSTRING "${alphabet}" ${index} 1 letter)
      string(APPEND letters "${letter}")
    endforeach()
  endforeach()
  string(SUBSTRING "${letters}" 0 43 letters)
  set(${out} "${letters}=" PARENT_SCOPE)
endfunction()

# fp_embed_text(TARGET NAME FILE...): defines NAME of reports/html/assets.hpp as the files, end to end.
function(fp_embed_text target name)
  set(text "")
  foreach(file IN LISTS ARGN)
    file(READ ${file} part)
    string(APPEND text "${part}")
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  string(SHA256 digest "${text}")
  fp_base64_of_digest(hash ${digest})
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  file(WRITE ${source}.new "#include \"reports/html/assets.hpp\"\n"
    "const fabric_probe::EmbeddedText fabric_probe::${name}{R\"embedded(${text})embedded\", \"${hash}\"};\n")
  configure_file(${source}.new ${source} COPYONLY)
  # Both compilers take strings longer than the 65,536 bytes that the standard guarantees.
  set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)
  target_sources(${target} PRIVATE ${source})
endfunction()
