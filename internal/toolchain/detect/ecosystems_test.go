package detect

import (
	"strings"
	"testing"
)

func TestIsManifest(t *testing.T) {
	for want, files := range map[bool]string{
		true: `package.json web/package-lock.json pnpm-lock.yaml npm-shrinkwrap.json yarn.lock bun.lock bun.lockb
			pyproject.toml uv.lock poetry.lock Pipfile.lock pylock.toml pylock.dev.toml conda-lock.yml
			requirements.txt requirements-test.txt dev-requirements.txt requirements/base.txt requirements/py312/ci.txt constraints.txt
			Cargo.toml Cargo.lock go.sum flake.lock Makefile`,
		false: `block.py clock.js lock.py src/file-lock.ts mutex.lock.js blocklist.txt clock.json locks/README.md
			requirements.py docs/requirements.md requirements/parse.py constraints.py`,
	} {
		for file := range strings.FieldsSeq(files) {
			if got := IsManifest("/shop/" + file); got != want {
				t.Errorf("%s: got %t, want %t", file, got, want)
			}
		}
	}
}
