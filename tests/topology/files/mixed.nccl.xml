<system version="2">
  <cpu numaid="0">
    <pci busid="ffff:ff:01.0" class="0x060400" link_speed="16 GT/s" link_width="16">
      <pci busid="0002:00:00.0" class="0x030200" link_speed="16 GT/s" link_width="16"/>
      <pci busid="0101:00:00.0" class="0x020700" link_speed="16 GT/s" link_width="16"/>
      <pci busid="0001:00:00.0" class="0x030200" link_speed="16 GT/s" link_width="16"/>
      <pci busid="0102:00:00.0" class="0x020700" link_speed="16 GT/s" link_width="16"/>
    </pci>
  </cpu>
  <cpu numaid="1">
    <nic>
      <net name="eth0" speed="800000" port="0" maxconn="65536" gdr="0"/>
    </nic>
    <pci busid="0003:00:00.0" class="0x060000" link_speed="" link_width="0">
      <nic>
        <net name="mlx5_2" speed="400000" port="3" gdr="1"/>
        <net name="mlx5_0" speed="100000" port="1" gdr="1"/>
        <net name="mlx5_1" speed="400000" port="2" gdr="1"/>
      </nic>
    </pci>
    <pci busid="0003:00:01.0" class="0x120000" vendor="0x1002" device="0x74a1">
      <gpu dev="1" gcn="gfx942"><xgmi target="fffffff:ff:ff.0" count="1"/></gpu>
    </pci>
    <pci busid="0003:00:02.0" class="0x120000" vendor="0x1002" device="0x74a1"/>
  </cpu>
</system>
