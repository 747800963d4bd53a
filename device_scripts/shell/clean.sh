# Removes droidai's folder, unless a command is using it. Prints "held", or the kilobytes freed.

recover
for held in "$home"/jobs/*; do
    [ -d "$held" ] && echo held && exit 0
done
if [ -d "$home" ]; then
    du -sk "$home" | cut -f1
    rm -rf "$home"
else
    echo 0
fi
