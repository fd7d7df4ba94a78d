package e2e

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// neovimScenario starts in one project, reached through a link, and gets another
// as its argument.
const neovimScenario = `
local function await(what, get, want)
  local got
  local ok = vim.wait(120000, function()
    got = get()
    return got:find(want) ~= nil
  end, 20)
  assert(ok, ('%s: got %q, want %q'):format(what, got, want))
end
local function lenses()
  local found = {}
  for _, item in ipairs(vim.lsp.codelens.get({ bufnr = 0 })) do
    table.insert(found, ('%d %s'):format(item.lens.range.start.line + 1, item.lens.command.title))
  end
  table.sort(found)
  return table.concat(found, '|')
end
local function diagnostics()
  local found = {}
  for _, d in ipairs(vim.diagnostic.get()) do
    local file = vim.fs.basename(vim.api.nvim_buf_get_name(d.bufnr))
    table.insert(found, ('%s:%d:%d-%d %s'):format(file, d.lnum + 1, d.col + 1, d.end_col, d.message))
  end
  return table.concat(found, '|')
end
local function run(line)
  vim.api.nvim_win_set_cursor(0, { line, 0 })
  vim.lsp.codelens.run()
end
local function assay() vim.system({ 'assay', 'test', './cart' }):wait() end
local message = ''
vim.lsp.handlers['window/showMessage'] = function(_, params) message = params.message end
local function said() return message end
local function total(value)
  vim.cmd.edit('cart/cart.go')
  vim.api.nvim_buf_set_lines(0, 2, 3, true, { 'func Total() int { _ = "é😀"; return ' .. value .. ' }' })
  vim.cmd.write()
  vim.cmd.edit('cart/cart_test.go')
end

vim.cmd.edit('cart/cart_test.go')
await('no results', lenses, '^1 run file|5 run test|7 run test$')
run(7)
await('a lens run', lenses, '^1 run file · 1 failed|5 run test|7 run test · ✗ failed')
await('its failure', diagnostics, '^cart_test.go:9:3%-47 TestTotal: é😀 got 2, want 3[^\27]*$')
await('its message', said, 'TestTotal: 1 failed$')

vim.api.nvim_buf_set_lines(0, 3, 3, true, { 'func TestUnsaved(t *testing.T) {}' })
await('unsaved text', lenses, '|4 run test|6 run test|8 run test · ✗ failed')
await('a moved failure', diagnostics, '^cart_test.go:10:')
run(4)
await('an unsaved test', said, 'unsaved changes were not run')
vim.cmd('edit!')
await('reverted text', lenses, '|5 run test|7 run test · ✗ failed')

total('y')
await('lenses', lenses, '^1 run file')
run(1)
await('a build error', diagnostics, '^cart.go:3:41%-43 undefined: y$')
vim.fn.writefile({ 'package cart', 'func Total() int { return 3 }' }, 'cart/cart.go')
assay()
await('another process', lenses, '^1 run file · 2 passed|5 run test · ✓ passed.*|7 run test · ✓ passed')
await('no failure', diagnostics, '^$')

local client = vim.lsp.get_clients({ name = 'assay' })[1]
local other = vim.uri_from_fname(arg[1])
client:notify('workspace/didChangeWorkspaceFolders', { event = { added = { { uri = other, name = 'other' } }, removed = {} } })
client:exec_cmd({ title = '', command = 'assay.run', arguments = { { uri = other .. '/cart/cart_test.go' } } })
await('another workspace', diagnostics, '^cart_test.go:9:.* got 2, want 3[^|]*$')
assert(#vim.diagnostic.get(0) == 0, 'its failure is shown in the first workspace')
assert(vim.api.nvim_buf_get_name(vim.diagnostic.get()[1].bufnr):find('été', 1, true))

local exit = 'running'
table.insert(client._on_exit_cbs, function(code, signal) exit = code .. ' ' .. signal end)
client:stop()
await('shutdown', function() return exit end, '^0 0$')
`

// TestNeovim uses the set-up that the docs give.
func TestNeovim(t *testing.T) {
	t.Parallel()
	needProgram(t, "nvim")
	if exec.Command("nvim", "--clean", "--headless", "+if !has('nvim-0.12') | cquit | endif", "+quit").Run() != nil {
		lacks(t, "Neovim 0.12 or later")
	}
	page, err := os.ReadFile("../../docs/editors.md")
	_, setUp, _ := strings.Cut(string(page), "```lua\n")
	setUp, _, _ = strings.Cut(setUp, "```")

	p := newProject(t, nil)
	top, tmp := filepath.Dir(p.store), p.isolate()
	for _, name := range []string{"un été", "my café"} {
		p.dir = filepath.Join(top, name)
		p.write(cartFiles())
	}
	script, link := filepath.Join(top, "scenario.lua"), filepath.Join(top, "a link")
	if err := errors.Join(err, os.Symlink(p.dir, link), os.WriteFile(script, []byte(setUp+neovimScenario), 0o644)); err != nil {
		t.Fatal(err)
	}
	nvim := exec.Command("nvim", "--clean", "--headless", "-n", "-l", script, filepath.Join(top, "un été"))
	nvim.Dir, nvim.Env = link, p.command().Env
	nvim.Env = append(nvim.Env, "PWD="+link, "XDG_STATE_HOME="+top,
		"PATH="+filepath.Dir(binary)+string(os.PathListSeparator)+os.Getenv("PATH"))
	if out, err := nvim.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	expectNoScratch(t, tmp)
}

func TestServerCleansUpWhenItsInputCloses(t *testing.T) {
	t.Parallel()
	p := newProject(t, cartFiles())
	tmp := p.isolate()
	server := p.command("lsp", "--stdio")
	stdin, err := server.StdinPipe()
	if err = errors.Join(err, server.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = stdin.Close() })
	file := url.URL{Scheme: "file", Path: filepath.Join(p.dir, "slow", "slow_test.go")}
	for _, message := range []string{
		`{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {}}`,
		`{"jsonrpc": "2.0", "id": 2, "method": "workspace/executeCommand", "params": {"command": "assay.run", "arguments": [{"uri": "` + file.String() + `"}]}}`,
	} {
		fmt.Fprintf(stdin, "Content-Length: %d\r\n\r\n%s", len(message), message)
	}
	awaitHang(t, tmp)
	if err := errors.Join(stdin.Close(), server.Wait()); err != nil {
		t.Error(err)
	}
	expectNoScratch(t, tmp)
}
