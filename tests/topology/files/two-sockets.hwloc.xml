<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
  <object type="Machine" os_index="0" cpuset="0x3" complete_cpuset="0x3" nodeset="0x101" complete_nodeset="0x101" allowed_cpuset="0x3" allowed_nodeset="0x101">
    <info name="HostName" value="example"/>
    <object type="Package" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1">
      <object type="NUMANode" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"/>
      <object type="PU" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"/>
      <object type="Bridge" bridge_type="0-1" bridge_pci="0000:[00-05]">
        <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[01-05]" pci_busid="0000:00:01.0" pci_type="0604 [1000:c030] [0000:0000] 00">
          <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[02-05]" pci_busid="0000:01:00.0" pci_type="0604 [1000:c030] [0000:0000] 00">
            <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[03-03]" pci_busid="0000:02:00.0" pci_type="0604 [1000:c030] [0000:0000] 00">
              <object type="PCIDev" pci_busid="0000:03:00.0" pci_type="0207 [15b3:1021] [15b3:0087] 00" pci_link_speed="3.938462">
                <object type="OSDev" name="ibp3s0" osdev_type="3"/>
              </object>
            </object>
            <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[04-04]" pci_busid="0000:02:01.0" pci_type="0604 [1000:c030] [0000:0000] 00">
              <object type="PCIDev" pci_busid="0000:04:00.0" pci_type="0207 [15b3:1021] [15b3:0041] 00" pci_link_speed="63.015385">
                <object type="OSDev" name="ibp4s0" osdev_type="2"/>
                <object type="OSDev" name="ibp4s0" osdev_type="3">
                  <info name="Port1State" value="1"/>
                  <info name="Port1GID0" value="fe80:0000:0000:0000:0200:0000:0000:0004"/>
                </object>
              </object>
            </object>
            <object type="Bridge" bridge_type="1-1" bridge_pci="0000:[05-05]" pci_busid="0000:02:02.0" pci_type="0604 [1000:c030] [0000:0000] 00">
              <object type="PCIDev" pci_busid="0000:05:00.0" pci_type="0302 [10de:2330] [0000:0000] a1"/>
            </object>
          </object>
        </object>
        <object type="PCIDev" pci_busid="0000:00:02.0" pci_type="0300 [1a03:2000] [0000:0000] 00"/>
      </object>
    </object>
    <object type="Package" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x100" complete_nodeset="0x100">
      <object type="NUMANode" os_index="8" cpuset="0x2" complete_cpuset="0x2" nodeset="0x100" complete_nodeset="0x100"/>
      <object type="PU" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x100" complete_nodeset="0x100"/>
      <object type="Bridge" bridge_type="0-1" bridge_pci="0035:[00-00]">
        <object type="PCIDev" pci_busid="0035:00:00.0" pci_type="0302 [10de:2330] [0000:0000] a1"/>
      </object>
    </object>
  </object>
</topology>
