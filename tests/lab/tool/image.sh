# shellcheck shell=bash disable=SC2154  # variables come from state.sh
# The guests' kernel and initrd. Debian's kernel package is unpacked into the cache, never installed.

guest_modules=(virtio_pci virtio_net 9pnet_virtio 9p crc32_generic ib_uverbs rdma_rxe aer_inject)
kernel_dir=$cache_dir/kernel

# Booting the ELF kernel directly spares every guest an emulated xz decompression.
extract_vmlinux() {
  local offset
  offset=$(LC_ALL=C grep -obUaP '\xfd7zXZ\x00' "$1" | LC_ALL=C sed -n '1s/:.*//p')
  [[ -n $offset ]] || die "$1 holds no xz-compressed kernel"
  xz --decompress --single-stream < <(tail -c "+$((offset + 1))" "$1") >"$2"
}

download_kernel_package() {
  local package
  package=$(apt-cache depends linux-image-amd64 2>/dev/null | awk '/Depends: linux-image-/ { print $2 }')
  [[ -n $package ]] || return 1
  say "Downloading $package for the guests (about 70 MB; kept in $cache_dir, not installed)."
  (cd "$1" && apt-get download -qq -o APT::Sandbox::User=root "$package")
}

# Leaves vmlinux, modules/ and modules/order in $kernel_dir.
fetch_kernel() {
  local work=$cache_dir/unpacking version module
  rm -rf "$work"
  mkdir -p "$work/kernel/modules"
  download_kernel_package "$work" || { apt-get update -qq && download_kernel_package "$work"; } ||
    die "apt-get could not download the kernel that linux-image-amd64 depends on"
  dpkg-deb --fsys-tarfile "$work"/*.deb | tar -x -C "$work" --wildcards --exclude '*/drivers/gpu' \
    --exclude '*/drivers/media' --exclude '*/sound' './boot/vmlinuz-*' '*/lib/modules'
  version=$(basename "$work"/lib/modules/*)
  extract_vmlinux "$work/boot/vmlinuz-$version" "$work/kernel/vmlinux"
  depmod --basedir "$work" "$version"
  modprobe --dirname "$work" --set-version "$version" --config /dev/null --all --show-depends "${guest_modules[@]}" |
    awk '$1 == "insmod" && !seen[$2]++ { print $2 }' | while read -r module; do
    cp "$module" "$work/kernel/modules/"
    basename "$module"
  done >"$work/kernel/modules/order"
  mv "$work/kernel" "$kernel_dir"
  rm -rf "$work"
}

prepare_kernel() {
  mkdir -p "$cache_dir"
  (
    flock 9
    [[ -d $kernel_dir ]] || fetch_kernel
  ) 9>"$cache_dir/lock"
}

# The initrd carries this lab's throw-away keys and host names, so it is packed for each lab.
build_initrd() {
  local root=$state_dir/initrd.d index
  mkdir -p "$root"/{bin,lab/home/.ssh}
  cp /bin/busybox "$root/bin/"
  cp -r "$kernel_dir/modules" "$root/"
  cp "$tool_dir/../guest/init" "$root/"
  cp "$tool_dir"/../guest/{login-shell,node-control,mca-params.conf} "$state_dir/shape" "$root/lab/"
  ssh-keygen -q -t ed25519 -N '' -C lab -f "$state_dir/key"
  dropbearconvert openssh dropbear "$state_dir/key" "$root/lab/key" 2>/dev/null
  cp "$state_dir/key.pub" "$root/lab/home/.ssh/authorized_keys"
  chmod -R go-w "$root/lab"
  echo "127.0.0.1 localhost" >"$root/lab/hosts"
  for ((index = 0; index < nodes; index++)); do
    echo "$(management_address "$index") n$index" >>"$root/lab/hosts"
    echo "n$index $(cut -d ' ' -f 1,2 "$state_dir/key.pub")" >>"$root/lab/home/.ssh/known_hosts"
  done
  (cd "$root" && find . | cpio --quiet --create --format newc --owner 0:0) >"$state_dir/initrd"
  rm -rf "$root"
}
