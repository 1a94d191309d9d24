#!/usr/bin/env bash
# Makes a Debian package of a built program. It needs dpkg-dev.
#
# packaging/make_deb.sh target/release/sulcus FOLDER
set -euo pipefail
binary=$(realpath "$1") out=$(realpath "$2")
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
umask 022
root=$work/debian/sulcus share=$work/debian/sulcus/usr/share

install -D --strip "$binary" "$root/usr/bin/sulcus"
install -Dm644 -t "$share/applications" packaging/sulcus.desktop
install -Dm644 -t "$share/mime/packages" packaging/sulcus.xml
install -Dm644 assets/icon.svg "$share/icons/hicolor/scalable/apps/sulcus.svg"
install -Dm644 -t "$share/doc/sulcus" README.md CHANGELOG.md
cp -r docs "$share/doc/sulcus"
cat LICENSE-MIT LICENSE-APACHE assets/template/README.md assets/template/COPYING > "$share/doc/sulcus/copyright"
for place in bash:bash-completion/completions/sulcus zsh:zsh/vendor-completions/_sulcus fish:fish/vendor_completions.d/sulcus.fish; do
  "$binary" completions "${place%%:*}" | install -Dm644 /dev/stdin "$share/${place#*:}"
done

# dpkg-shlibdeps finds what is linked. The window's libraries are loaded as it opens.
echo 'Source: sulcus' > "$work/debian/control"
linked=$(cd "$work" && dpkg-shlibdeps -O "$root/usr/bin/sulcus")
install -Dm644 /dev/stdin "$root/DEBIAN/control" <<END
Package: sulcus
Version: $("$binary" --version | cut -d' ' -f2)
Architecture: $(dpkg --print-architecture)
Maintainer: The Sulcus project
Section: science
Priority: optional
Installed-Size: $(du -sk "$root/usr" | cut -f1)
Depends: ${linked#*=}, libvulkan1, mesa-vulkan-drivers | vulkan-icd, libxkbcommon-x11-0, libxcursor1, libxi6, libx11-xcb1
Recommends: xdg-desktop-portal | zenity, ca-certificates
Description: brain MRI viewer with 3D networks for Alzheimer's disease
 Shows a T1 scan in three planes, with a network's reading and a heatmap of
 what it rests on. Research use only.
END
dpkg-deb --root-owner-group --build "$root" "$out"
