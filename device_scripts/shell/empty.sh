# Leaves an empty folder at $1, a path under $home.

rm -rf "${home:?}/${1:?}" && mkdir -p "$home/$1"
