package lsp

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/assay-build/assay/internal/toolchain/detect"
)

// state is what the client has open. All its paths are real ones.
type state struct {
	// folders holds the client's workspace folders.
	folders   map[uri]string
	documents map[uri]document
	aliases   aliases
	// workspaces holds, by root, those that a folder or a document belongs to.
	workspaces map[string]*checkout
}

type document struct {
	*text
	root string
	// published says that its diagnostics were sent since it was opened.
	published bool
}

func newState() state {
	return state{map[uri]string{}, map[uri]document{}, aliases{}, map[string]*checkout{}}
}

func (s *state) addFolder(u uri) {
	if path := u.path(); path != "" {
		s.folders[u] = s.aliases.learn(path)
	}
}

// locate returns the real path of a client's file, or "". The file itself may be
// a link: the go command takes it for a file of the folder that it is in.
func (s *state) locate(u uri) string {
	path := u.path()
	if path == "" {
		return ""
	}
	return filepath.Join(s.aliases.learn(filepath.Dir(path)), filepath.Base(path))
}

func (s *server) didOpen(p documentParams) {
	s.mu.Lock()
	if path := s.locate(p.TextDocument.URI); path != "" {
		s.documents[p.TextDocument.URI] = document{text: newText(path, p.TextDocument.Text)}
	}
	s.mu.Unlock()
	s.rescan()
}

func (s *server) didChange(p documentParams) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if doc, ok := s.documents[p.TextDocument.URI]; ok && len(p.ContentChanges) > 0 {
		doc.text = newText(doc.path, p.ContentChanges[len(p.ContentChanges)-1].Text)
		s.documents[p.TextDocument.URI] = doc
		s.wake()
	}
}

// didSave drops the file's build errors: only another build can confirm them.
func (s *server) didSave(p documentParams) {
	s.mu.Lock()
	if doc, ok := s.documents[p.TextDocument.URI]; ok {
		for _, w := range s.workspaces {
			w.problems = slices.DeleteFunc(slices.Clone(w.problems), func(p problem) bool { return p.File == doc.path })
		}
	}
	s.mu.Unlock()
	s.rescan()
}

func (s *server) didClose(p documentParams) {
	s.mu.Lock()
	delete(s.documents, p.TextDocument.URI)
	s.mu.Unlock()
	s.rescan()
}

func (s *server) didChangeFolders(p foldersParams) {
	s.mu.Lock()
	for _, f := range p.Event.Removed {
		delete(s.folders, f.URI)
	}
	for _, f := range p.Event.Added {
		s.addFolder(f.URI)
	}
	s.mu.Unlock()
	s.rescan()
}

// rescan finds the workspaces anew, since a new assay.toml or repository moves a
// root. It reads the results of new ones, so that their first lenses have them.
func (s *server) rescan() {
	s.mu.Lock()
	roots := map[string]bool{}
	for _, dir := range s.folders {
		roots[detect.FindRoot(dir)] = true
	}
	for u, doc := range s.documents {
		doc.root = detect.FindRoot(filepath.Dir(doc.path))
		s.documents[u], roots[doc.root] = doc, true
	}
	for _, r := range s.runs {
		roots[r.root] = true
	}
	maps.DeleteFunc(s.workspaces, func(root string, _ *checkout) bool { return !roots[root] })
	var added []*checkout
	for root := range roots {
		if s.workspaces[root] == nil {
			s.workspaces[root] = newWorkspace(root)
			added = append(added, s.workspaces[root])
		}
	}
	s.wake()
	s.mu.Unlock()
	for _, w := range added {
		s.reload(w)
	}
}
