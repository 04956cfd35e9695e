# The start of each page's script. Some commands would run until Ctrl-C, or in another terminal.
# These functions make them return, so that a whole page runs in one shell.
set -eo pipefail

leat() {
	case "$*" in
	serve*--peer-listen\ host[1-5]:*) node "$@" ;;
	*host[1-5]:742[02]*) on_loopback leat "$@" ;;
	serve* | "demo --serve"*) serve "$@" ;;
	tail\ * | sql | sql\ *) command leat "$@" --no-follow ;;
	*) command leat "$@" ;;
	esac
}

# It replaces the last server, and returns once $server is ready. The last --listen counts.
serve() {
	stop
	rm -f .serving && mkfifo .serving
	"$(type -P leat)" "$@" --listen 127.0.0.1:0 >.serving &
	pid=$!
	exec 3<.serving
	until [[ $line =~ https?://127\.0\.0\.1:[0-9]+ ]]; do read -r line <&3; done
	server=${BASH_REMATCH[0]} line=
}

stop() {
	if [ -n "$pid" ]; then
		kill "$pid"
		wait "$pid"
		pid=
	fi
}

# It runs a command with the addresses that a cluster's nodes really have. One that has not started has port 0.
on_loopback() {
	local args=("$@") n
	for n in 1 2 3 4 5; do
		args=("${args[@]//https:\/\/host$n:7420/${urls[n]:-http://127.0.0.1:0}}")
		args=("${args[@]//host$n:7422/${peers[n]:-127.0.0.1:0}}")
	done
	"${args[@]}"
}

# It starts a node beside the others, and returns once that votes.
node() {
	[[ $* =~ --peer-listen\ host(.) ]]
	local n=${BASH_REMATCH[1]} line=
	rm -f .serving && mkfifo .serving
	on_loopback exec "$(type -P leat)" "$@" --listen 127.0.0.1:0 >.serving &
	nodes[n]=$!
	exec {out}<.serving
	until [[ $line = serving* ]]; do
		read -r line <&$out
		if [[ $line = peers* ]]; then peers[n]=${line##* }; fi
	done
	urls[n]=${line##* }
	[[ $* =~ --dir\ ([^ ]+) ]]
	local dir=${BASH_REMATCH[1]}
	until [[ $(command leat cluster status --dir "$dir" --format csv 2>&1) =~ ${peers[n]},(leader|follower) ]]; do
		sleep 0.1
	done
}

# A node that was removed has ended already, with a failure.
stop_nodes() {
	local node
	for node in $(jobs -rp); do
		if [[ " ${nodes[*]} " = *" $node "* ]]; then
			kill "$node" || true
			wait "$node" || true
		fi
	done
	nodes=()
}
trap 'stop_nodes; stop' EXIT

curl() { on_loopback command curl --silent --show-error --fail "$@"; }
