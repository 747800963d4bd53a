# Gives fully pushed files their lasting names. A rename is atomic, so no run ever sees half a file.
# Arguments: pairs of paths under $home, from and to.

while [ $# -gt 0 ]; do
    mkdir -p "$home/${2%/*}" && chmod 755 "$home/$1" && mv -f "$home/$1" "$home/$2" || exit 1
    shift 2
done
