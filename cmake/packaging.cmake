# What `cmake --install` puts in place, and the .deb that `cpack` makes of it.

set(fp_data_folder ${CMAKE_INSTALL_DATADIR}/fabric-probe)
install(TARGETS fabric-probe)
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
# The CUDA driver is loaded at run time where there is one, so it is no dependency. The two named here are needed
# without being linked: the adapters' drivers, and mpirun.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ibverbs-providers, openmpi-bin")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, ethtool, infiniband-diags")
include(CPack)
