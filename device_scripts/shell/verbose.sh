# Keeps debug.nn.vlog at $1 until the host hangs up.

trap release_vlog EXIT
exit_on_hangup
claim_vlog "$1"
echo ready
while read -r ignored; do :; done
