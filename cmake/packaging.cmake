# What `cmake --install` puts in place, and the .deb and RPM that `cpack` makes of it.

set(fp_data_folder ${CMAKE_INSTALL_DATADIR}/fabric-probe)
install(TARGETS fabric-probe)
# The program seeks its MPI modules in ../lib/fabric-probe from its own folder, whatever the system calls its lib.
get_filename_component(fp_above_program "${CMAKE_INSTALL_BINDIR}" DIRECTORY)
cmake_path(APPEND fp_above_program lib/fabric-probe OUTPUT_VARIABLE fp_module_folder)
get_property(fp_mpi_modules GLOBAL PROPERTY FABRIC_PROBE_MPI_MODULES)
if(fp_mpi_modules)
  install(TARGETS ${fp_mpi_modules} LIBRARY DESTINATION ${fp_module_folder})
endif()
install(FILES runner/mpi/module/mpi_module.c runner/mpi/module/mpi_module.h DESTINATION ${fp_data_folder}/mpi)
install(DIRECTORY configs/ DESTINATION ${fp_data_folder} USE_SOURCE_PERMISSIONS)
install(FILES docs/result.schema.json DESTINATION ${fp_data_folder})
install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR} PATTERN result.schema.json EXCLUDE)

# Made from the program's own help while installing, so that they describe the very program that is installed.
set(fp_generated ${PROJECT_BINARY_DIR}/packaging)
file(MAKE_DIRECTORY ${fp_generated})
install(CODE "execute_process(COMMAND sh \"${PROJECT_SOURCE_DIR}/packaging/generate.sh\"
  \"$<TARGET_FILE:fabric-probe>\" \"${fp_generated}\" COMMAND_ERROR_IS_FATAL ANY)")
install(FILES ${fp_generated}/fabric-probe.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${fp_generated}/fabric-probe.bash RENAME fabric-probe
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_CONTACT "fabric-probe maintainers" CACHE STRING "The package's Maintainer field")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "find the bad RDMA link in a GPU cluster")
set(CPACK_PACKAGE_DESCRIPTION "Measures every InfiniBand or RoCE link of a job's nodes, and names the faulty
part and direction. Comes with examples for Slurm, systemd and Kubernetes.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
# The CUDA driver and MPI are loaded at run time, so neither is a dependency: a distribution's MPI brings a UCX that
# conflicts with NVIDIA's. The adapters' drivers are only recommended, since a vendor's stack has its own.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ibverbs-providers")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, ethtool, infiniband-diags")

# `cpack -G RPM`. It requires libraries by their file names, so a vendor's RDMA stack will do, and provides none.
set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_DESCRIPTION "${CPACK_PACKAGE_DESCRIPTION}")
set(CPACK_RPM_PACKAGE_GROUP "Applications/System")
set(CPACK_RPM_PACKAGE_AUTOREQ yes)
set(CPACK_RPM_PACKAGE_AUTOPROV no)
set(CPACK_RPM_SPEC_MORE_DEFINE "%define _build_id_links none")
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION
    /usr/share/man /usr/share/man/man1 /usr/share/bash-completion /usr/share/bash-completion/completions)
include(CPack)
