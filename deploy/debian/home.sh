# shellcheck shell=sh
# The service's user owns the home directory, so it could swap anything in there for a link. While
# dpkg or a script works in it, the directory is root's; then what has been checked stays checked.
home=/opt/elxmqttbroker

take_home() {
    [ -d $home ] || return 0
    chown root:root $home
    chmod 755 $home
    # dpkg would take these for its own interrupted work, and move them into place.
    rm -rf --one-file-system $home/bin.dpkg-*
    if [ -L $home/bin ] || [ -n "$(find $home/bin -maxdepth 0 \( ! -type d -o ! -user root \) 2>/dev/null)" ]; then
        echo "elxmqttbroker: $home/bin is not the package's directory; replacing it" >&2
        mv -T $home/bin "$(mktemp -d $home/foreign.XXXXXX)/bin"
    fi
}

give_home_back() {
    if [ -d $home ] && getent passwd elxmqtt >/dev/null; then
        # Closed to other users, who could otherwise hold the lock that a start waits for.
        chmod 750 $home
        chown elxmqtt:elxmqtt $home
    fi
}
