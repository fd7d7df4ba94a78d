// Package git asks the git command what changed since a revision. It never
// touches the repository's index or files.
package git

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/assay-build/assay/internal/event"
)

// Repository is a work tree.
type Repository struct {
	// Top is its folder, with links resolved.
	Top string
}

// Open finds the work tree that holds dir.
func Open(ctx context.Context, dir string) (Repository, error) {
	top, err := Repository{dir}.run(ctx, nil, "rev-parse", "--show-toplevel")
	if err != nil {
		return Repository{}, event.Errorf(event.UsageInvalid, "--affected needs a git repository: %v", err)
	}
	top, err = filepath.EvalSymlinks(strings.TrimSuffix(top, "\n"))
	return Repository{top}, err
}

func (r Repository) run(ctx context.Context, env []string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", args...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stderr = r.Top, &stderr
	cmd.Env = append(append(cmd.Environ(), "GIT_OPTIONAL_LOCKS=0"), env...)
	out, err := cmd.Output()
	if text := strings.TrimSpace(stderr.String()); err != nil && text != "" {
		err = errors.New(strings.TrimPrefix(text, "fatal: "))
	}
	return string(out), err
}

func (r Repository) word(ctx context.Context, args ...string) string {
	out, _ := r.run(ctx, nil, args...) // No answer is "".
	return strings.TrimSpace(out)
}

// Shallow reports whether the clone lacks part of its history.
func (r Repository) Shallow(ctx context.Context) bool {
	return r.word(ctx, "rev-parse", "--is-shallow-repository") == "true"
}

// Commit returns the commit that a revision names, or "".
func (r Repository) Commit(ctx context.Context, revision string) string {
	return r.word(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", revision+"^{commit}")
}

// MergeBase returns where HEAD left the default branch, or "" if that is not known.
func (r Repository) MergeBase(ctx context.Context) string {
	for _, branch := range []string{"remotes/origin/HEAD", "remotes/origin/main", "remotes/origin/master", "heads/main", "heads/master"} {
		if commit := r.Commit(ctx, "refs/"+branch); commit != "" {
			return r.word(ctx, "merge-base", "HEAD", commit)
		}
	}
	return ""
}

// Change is a path that differs from a commit. It may be a submodule's folder.
type Change struct {
	// Path is absolute.
	Path string
	// Moved is empty unless it was added or removed, or is now of another type.
	// Then it is the path itself, or the highest folder that came or went with it.
	Moved string
}

// Changes compares the work tree with a commit. Untracked files count, unless
// they are ignored. It needs a scratch folder.
func (r Repository) Changes(ctx context.Context, commit, scratch string) ([]Change, error) {
	// git diff rewrites the index that it reads, whatever GIT_OPTIONAL_LOCKS says.
	index := filepath.Join(scratch, "index-copy")
	if err := r.copyIndex(ctx, index); err != nil {
		return nil, err
	}
	diff, err := r.run(ctx, []string{"GIT_INDEX_FILE=" + index}, "-c", "core.splitIndex=false",
		"diff", "--name-status", "-z", "--no-renames", "--no-relative", "--ignore-submodules=none", commit, "--")
	if err != nil {
		return nil, err
	}
	untracked, err := r.run(ctx, nil, "ls-files", "-z", "--others", "--exclude-standard")
	if err != nil {
		return nil, err
	}
	folders, err := r.run(ctx, nil, "ls-tree", "-r", "-d", "-z", "--name-only", commit)
	if err != nil {
		return nil, err
	}
	stayed := map[string]bool{".": true}
	for name := range strings.SplitSeq(folders, "\x00") {
		info, err := os.Lstat(filepath.Join(r.Top, name))
		stayed[name] = err == nil && info.IsDir()
	}
	var changes []Change
	add := func(name string, moved bool) {
		c := Change{Path: filepath.Join(r.Top, name)}
		for name = filepath.Clean(name); moved; name = filepath.Dir(name) {
			c.Moved, moved = filepath.Join(r.Top, name), !stayed[filepath.Dir(name)]
		}
		changes = append(changes, c)
	}
	for fields := strings.Split(diff, "\x00"); len(fields) > 1; fields = fields[2:] {
		add(fields[1], fields[0] != "M")
	}
	for name := range strings.SplitSeq(untracked, "\x00") {
		if name != "" {
			add(name, true)
		}
	}
	return changes, nil
}

// copyIndex keeps the index's time, by which git knows whose times to distrust.
func (r Repository) copyIndex(ctx context.Context, to string) error {
	from, err := r.run(ctx, nil, "rev-parse", "--git-path", "index")
	if err != nil {
		return err
	}
	if from = strings.TrimSuffix(from, "\n"); !filepath.IsAbs(from) {
		from = filepath.Join(r.Top, from)
	}
	info, err := os.Stat(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(to, data, 0o600), os.Chtimes(to, time.Time{}, info.ModTime()))
}

// Ignored lists by absolute path the untracked files, and whole folders, that git ignores.
func (r Repository) Ignored(ctx context.Context) ([]string, error) {
	out, err := r.run(ctx, nil, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	var paths []string
	for name := range strings.SplitSeq(out, "\x00") {
		if name != "" {
			paths = append(paths, filepath.Join(r.Top, name))
		}
	}
	return paths, err
}

// Export writes a commit's files under the empty folder dir, and returns the
// folder that stands for Top.
func (r Repository) Export(ctx context.Context, commit, dir string) (string, error) {
	env, top := []string{"GIT_INDEX_FILE=" + filepath.Join(dir, "index")}, filepath.Join(dir, "tree")
	_, err := r.run(ctx, env, "-c", "core.splitIndex=false", "read-tree", "--no-sparse-checkout", commit)
	if err == nil {
		_, err = r.run(ctx, env, "checkout-index", "--all", "--prefix="+top+"/")
	}
	return top, err
}
