# The start of each page's script. Some commands would run until Ctrl-C, or in another terminal.
# These functions make them return, so that a whole page runs in one shell.
set -eo pipefail

leat() {
	case "$*" in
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
trap stop EXIT

curl() { command curl --silent --show-error --fail "$@"; }
