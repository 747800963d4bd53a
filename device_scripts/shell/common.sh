# Sent ahead of every other script. The host sets $home, droidai's one folder on the phone.

# A changed property's old value is kept in a file, so that any later command can put it back.
saved_vlog="$home/saved-vlog"

is_alive() {
    [ -n "$1" ] && kill -0 "$1" 2>/dev/null
}

restore_vlog() {
    { read -r vlog_owner && IFS= read -r old_vlog; } <"$saved_vlog" && setprop debug.nn.vlog "$old_vlog"
    rm -f "$saved_vlog"
}

# Undoes what a killed command left, and leaves alone what a live one holds.
recover() {
    if [ -f "$saved_vlog" ]; then
        read -r vlog_owner <"$saved_vlog"
        is_alive "$vlog_owner" || restore_vlog
    fi
    for held in "$home"/jobs/*; do
        [ -d "$held" ] || continue
        is_alive "${held##*-}" || rm -rf "$held"
    done
}
