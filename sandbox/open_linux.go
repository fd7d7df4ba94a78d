package sandbox

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

func openBest(limit Level, scratch string) (*Sandbox, error) {
	if !initialised.Load() {
		return nil, errors.New("sandbox.Init was not called: call it first in main or TestMain")
	}
	unobserved := func(err error) (*Sandbox, error) {
		return &Sandbox{level: None, reason: whyUnobserved(err), runner: plain{scratch}}, nil
	}
	if nativeArch == 0 {
		return unobserved(errors.New("the observer supports only amd64 and arm64"))
	}

	// Under a filter, observation is tried first. If that filter is another
	// sandbox's, trying to mount would spoil what that sandbox can vouch for.
	var observed *pool
	var err error
	if mode, _ := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0); mode != 0 {
		if observed, err = openPool(Observed, ownUsers, scratch); err != nil {
			return unobserved(err)
		}
	}
	reason := "the sandbox is limited to level " + string(Observed)
	if limit == Namespaces {
		isolated, err := openIsolated(scratch)
		if err == nil {
			if observed != nil {
				observed.close()
			}
			return &Sandbox{level: Namespaces, runner: isolated}, nil
		}
		reason = fmt.Sprintf("namespaces are not available (%v): %s", err, namespacesAdvice())
	}
	if observed == nil {
		if observed, err = openPool(Observed, ownUsers, scratch); err != nil {
			return unobserved(err)
		}
	}
	return &Sandbox{level: Observed, reason: reason, runner: observed}, nil
}

// openIsolated spares a privileged root the user namespace, inside which an
// overlay cannot rename folders.
func openIsolated(scratch string) (p *pool, err error) {
	var tries []users
	if os.Geteuid() == 0 {
		if capable(unix.CAP_SYS_ADMIN) {
			tries = append(tries, ownUsers)
		}
		if capable(unix.CAP_SETUID) && capable(unix.CAP_SETGID) {
			tries = append(tries, allUsers)
		}
	}
	for _, u := range append(tries, oneUser) {
		if p, err = openPool(Namespaces, u, scratch); err == nil {
			break
		}
	}
	return p, err
}

func namespacesAdvice() string {
	for _, known := range []struct{ setting, denies, allows string }{
		{"kernel.apparmor_restrict_unprivileged_userns", "1", "0"},
		{"kernel.unprivileged_userns_clone", "0", "1"},
		{"user.max_user_namespaces", "0", "15000"},
	} {
		value, _ := os.ReadFile("/proc/sys/" + strings.ReplaceAll(known.setting, ".", "/"))
		if strings.TrimSpace(string(value)) == known.denies {
			return fmt.Sprintf("allow them with `sudo sysctl %s=%s`", known.setting, known.allows)
		}
	}
	return "they need Linux 5.12 or later, and a container needs `--privileged`"
}

func whyUnobserved(err error) string {
	if errors.Is(err, syscall.EBUSY) {
		return "another sandbox already observes this process, and Linux allows only one: run outside it"
	}
	return fmt.Sprintf("reads cannot be observed (%v): that needs Linux 5.5 or later, with seccomp and ptrace allowed", err)
}

// ownSession keeps the terminal and its signals from the command.
func ownSession() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}
