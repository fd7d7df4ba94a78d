#!/bin/sh
# Cargo starts this in place of each test binary and of rustdoc. It lists their
# tests, and notes how they were started. Each field ends in a NUL, and each list
# in an empty field. An argument may be empty, so it follows a "=".
if [ "$0" = test ]; then
	kind=plain
	# Cargo passes its own --quiet on only to a binary that has the test harness.
	for argument; do [ "$argument" != --quiet ] || kind=harness; done
	set -- "$1"
else
	kind=doc
	rustdoc=${CARGO%/*}/rustdoc
	[ -x "$rustdoc" ] || rustdoc=$(command -v rustdoc) || exit
	case " $* " in *" --test "*) ;; *) exec "$rustdoc" "$@" ;; esac
	value=
	for argument; do
		shift
		case $value$argument in
		--test-args | --test-runtool | --test-runtool-arg | --runtool | --runtool-arg) value=drop ;;
		*) [ -n "$value" ] || set -- "$@" "$argument"; value= ;;
		esac
	done
	set -- "$rustdoc" "$@"
fi

case $kind in
# Only the JSON form, which is unstable, says where each test is.
harness) listing=$(RUSTC_BOOTSTRAP=1 "$1" --list -Zunstable-options --format json 2>/dev/null) || listing=$("$1" --list) ;;
doc) listing=$("$@" --test-args --list --test-args --show-output) ;;
plain) listing= ;;
esac || {
	printf '%s\n' "$1 cannot list its tests" "$listing" >&2
	exit 1
}
{
	printf '%s\0' "$kind" "$(pwd -P)" "=$listing" ''
	printf '=%s\0' "$@"
	printf '\0'
	env -0
	printf '\0'
} >>"$ASSAY_RECORDER_FOLDER/launches"
