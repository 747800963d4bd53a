# Prints "yes" if the job in $1, a folder under $home, still has the lease.

holds_lease "$home/$1" && echo yes
exit 0
