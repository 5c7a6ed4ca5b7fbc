# shellcheck shell=bash
# Bash completion for elxmqttctl. The words come from its --help, so they are never out of date.

_elxmqttctl() {
    local current=${COMP_WORDS[COMP_CWORD]} program=${COMP_WORDS[0]} words=() choices i
    for ((i = 1; i < COMP_CWORD; i++)); do
        case ${COMP_WORDS[i]} in
        --config | --data | --socket) ((++i < COMP_CWORD)) || return 0 ;;
        -*) ;;
        *) words+=("${COMP_WORDS[i]}") ;;
        esac
    done

    if [[ $current = -* ]]; then
        choices=$("$program" help "${words[@]:0:2}" 2>/dev/null | awk '/^  --/ { print $1 }')
    elif ((${#words[@]} < 2)); then
        choices=$("$program" help | awk -v group="${words[0]-}" '
            /^Options/ { exit }
            /^  / && group == "" { print $1 }
            /^  / && $1 == group && $2 ~ /^[a-z]/ { print $2 }')
    fi
    mapfile -t COMPREPLY < <(compgen -W "${choices-}" -- "$current" | sort -u)
}

complete -o default -F _elxmqttctl elxmqttctl
