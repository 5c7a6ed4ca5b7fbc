# shellcheck shell=bash
# The packages of Debian 12 or 13 that the scripts need, and how they get them. Source this file.

BUILD_PACKAGES=(
    ca-certificates cmake gcc libc6-dev make ninja-build pkgconf
    libarchive-dev libcrypt-dev libcurl4-openssl-dev libjson-c-dev libjwt-dev libmariadb-dev
    libmicrohttpd-dev libnng-dev libpcre2-dev libsqlite3-dev libssl-dev libuv1-dev libxxhash-dev
    libcsv-dev libnats-dev libpq-dev
)
# Any Node from 18 on will do, and one from elsewhere conflicts with Debian's npm.
command -v npm >/dev/null || BUILD_PACKAGES+=(nodejs npm)

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

is_installed() {
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]
}

# Debian starts a server as it installs it, and Mosquitto would take port 1883. The tests start
# their own, so the system's copies of newly installed servers are left off.
apt_install_idle() (
    local policy=/usr/sbin/policy-rc.d package
    if [ ! -e $policy ]; then
        trap 'as_root rm -f $policy' EXIT
        printf '#!/bin/sh\nexit 101\n' | as_root tee $policy >/dev/null
        as_root chmod 755 $policy
    fi
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -q --no-install-recommends "$@"
    for package in "$@"; do
        case $package in
        haproxy | mariadb-server | mosquitto | nginx | postgresql | prometheus)
            if [ -d /run/systemd/system ]; then as_root systemctl disable "${package%-server}"; fi
            ;;
        esac
    done
)

# Installs those of the named packages that are missing.
install_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian; assuming that the equivalents of these are installed: $*" >&2
        return
    fi
    local package missing=()
    for package in "$@"; do
        is_installed "$package" || missing+=("$package")
    done
    if [ ${#missing[@]} -gt 0 ]; then
        echo "Installing ${missing[*]}" >&2
        as_root apt-get update -q
        apt_install_idle "${missing[@]}"
    fi
}

# build_into DIR [cmake option...]: configures and builds the checkout that is the working directory.
build_into() {
    local directory=$1
    shift
    [ -f "$directory/CMakeCache.txt" ] || set -- -G Ninja "$@"
    cmake -S . -B "$directory" --log-level=WARNING "$@"
    cmake --build "$directory" --parallel "$(nproc)"
}
