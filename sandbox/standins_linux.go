package sandbox

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// hostName is that of every command with Command.StandIns.
const hostName = "assay"

const hostsPath = "/etc/hosts"

// standInPaths are the files that tell a machine's users, names and name servers.
var standInPaths = slices.Sorted(maps.Keys(standIns("")))

// standIns returns what a command sees in their place. The name server's address is reserved for documentation.
func standIns(home string) map[string]string {
	users, groups := "root:x:0:0:root:"+home+":/bin/sh\n", "root:x:0:\n"
	if uid := os.Geteuid(); uid != 0 {
		users = fmt.Sprintf("root:x:0:0:root:/root:/bin/sh\nassay:x:%d:%d:assay:%s:/bin/sh\n", uid, os.Getegid(), home)
	}
	if gid := os.Getegid(); gid != 0 {
		groups += fmt.Sprintf("assay:x:%d:\n", gid)
	}
	return map[string]string{
		"/etc/passwd":        users + fmt.Sprintf("nobody:x:%d:%[1]d:nobody:/nonexistent:/usr/sbin/nologin\n", nobody),
		"/etc/group":         groups + fmt.Sprintf("nogroup:x:%d:\n", nobody),
		"/etc/hostname":      hostName + "\n",
		hostsPath:            "127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n127.0.0.1 " + hostName + "\n",
		"/etc/resolv.conf":   "nameserver 192.0.2.53\n",
		"/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
		"/etc/host.conf":     "multi on\n",
		"/etc/gai.conf":      "",
	}
}

// wantsStandIns is false with the host's network, which needs the host's names.
func (j *job) wantsStandIns() bool { return j.StandIns && j.Isolated && !j.Network && !j.Server }

// names returns the lines of a hosts file that lead to the endpoints.
func (j *job) names() (lines string) {
	for _, e := range j.Endpoints {
		for _, name := range e.Names {
			lines += e.Address.String() + " " + name + "\n"
		}
	}
	return lines
}

// keepsNames says whether an earlier job's hosts file is right for j. One that quotes the machine's may be stale.
func (j *job) keepsNames(earlier *job) bool {
	return j.names() == earlier.names() && (j.StandIns || j.names() == "")
}

// standInZones leaves out a file that the host lacks, as there is nothing to mount it on.
func standInZones(j *job) (zones []zone) {
	for _, path := range standInPaths {
		if !j.wantsStandIns() && (path != hostsPath || j.names() == "") {
			continue
		}
		if info, err := os.Lstat(path); err == nil && !info.IsDir() {
			zones = append(zones, zone{path: path, kind: zoneStandIn})
		}
	}
	return zones
}

// makeStandIns writes the files in the stage, and gives the thread a host name of its own.
func (m *mounter) makeStandIns() error {
	texts, names := standIns(m.layout.home), m.job.names()
	if !m.job.wantsStandIns() && names != "" {
		own, _ := os.ReadFile(hostsPath) // Then it adds no names.
		texts[hostsPath] = string(own)
	}
	texts[hostsPath] = names + texts[hostsPath]
	for i, z := range m.layout.zones {
		if z.kind != zoneStandIn {
			continue
		}
		name := "standin" + strconv.Itoa(i)
		if err := os.WriteFile(stagePath+"/"+name, []byte(texts[z.path]), 0o644); err != nil {
			return err
		} else if err := unix.Fchmodat(m.stage, name, 0o644, 0); err != nil {
			return err
		} else if err := m.take(z, m.stage, name); err != nil {
			return err
		} else if err := unix.MountSetattr(m.sources[z.path], "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
			return err
		}
	}
	if !m.job.wantsStandIns() {
		return nil
	}
	if err := unshare(unix.CLONE_NEWUTS); err != nil {
		return err
	}
	return unix.Sethostname([]byte(hostName))
}
