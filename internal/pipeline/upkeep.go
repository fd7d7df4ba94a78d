package pipeline

import (
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/upkeep"
)

// Upkeep does a job on the store, which is safe beside running processes.
func (s *Session) Upkeep(job upkeep.Job) (usage upkeep.Usage, err error) {
	limit, err := upkeep.Cap()
	if err != nil {
		return usage, err
	}
	if err = s.storeError; err == nil {
		usage, err = upkeep.Do(job, s.store.Dir(), s.cache, limit)
	}
	if err != nil {
		d := storeWarning(err)
		d.Severity = event.Error
		return usage, d
	}
	return usage, nil
}

// keepWithinCap follows every run. worked says that it may have built or run something.
func (s *Session) keepWithinCap(worked bool) []event.Diagnostic {
	notices, err := s.keeper.AfterRun(s.store.Dir(), s.cache, worked)
	if err != nil {
		return []event.Diagnostic{storeWarning(err)}
	}
	return notices
}

// Folder is one checkout's, since tools tell files apart by their paths and times.
func (h *host) Folder(name string) (string, error) {
	return upkeep.ToolFolder(h.store.Dir(), cas.Join(h.Root, name))
}
