# shellcheck shell=bash
# Debian roots to test in. Source this file as root, at the top of the checkout.

export PATH=$PATH:/usr/sbin:/sbin
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/elxmqttbroker

# Sets $work, which is kept after a failure so that it can be looked into.
make_work_directory() {
    mkdir -p "$CACHE"
    work=$(mktemp -d "$CACHE/work.XXXXXX")
    trap 'if [ $? = 0 ]; then rm -rf --one-file-system "$work"; else echo "Kept $work" >&2; fi' EXIT
}

# in_root ROOT COMMAND...: with a /proc and /dev that go away with the command, as its children do.
in_root() {
    local trust=()
    [ ! -f "$1/root/ca.pem" ] || trust=(NODE_EXTRA_CA_CERTS=/root/ca.pem)
    # shellcheck disable=SC2016
    unshare --mount --pid --fork --kill-child \
        env -i HOME=/root LANG=C.UTF-8 PATH=/usr/sbin:/usr/bin:/sbin:/bin "${trust[@]}" sh -c \
        'mount --bind "$0" "$0" && mount -t proc proc "$0/proc" && mount --rbind /dev "$0/dev" &&
         exec chroot "$0" "$@"' "$@"
}

# copy_bare_root SUITE DIRECTORY: the smallest installation of that release, made once.
copy_bare_root() {
    if [ ! -d "$CACHE/bare-$1" ]; then
        install_packages debootstrap
        local mirror
        # shellcheck disable=SC2016
        mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
        debootstrap --variant=minbase "$1" "$work/bootstrap" "$mirror"
        mv "$work/bootstrap" "$CACHE/bare-$1"
    fi
    cp -a "$CACHE/bare-$1" "$2"
    cp /etc/resolv.conf /etc/hosts "$2/etc/"
    # A site that inspects TLS names its own CA here, without which npm cannot download.
    [ -z "${NODE_EXTRA_CA_CERTS:-}" ] || cp "$NODE_EXTRA_CA_CERTS" "$2/root/ca.pem"
}
