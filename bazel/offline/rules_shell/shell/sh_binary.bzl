"""Offline stand-in: forwards to Bazel 7's native rule, as rules_shell does."""

def sh_binary(**kwargs):
    native.sh_binary(**kwargs)  # buildifier: disable=native-sh-test
