# Prints the size of each staged file, or -1 where there is none. Arguments: paths under $home.

for path in "$@"; do
    stat -c %s "$home/$path" 2>/dev/null || echo -1
done
