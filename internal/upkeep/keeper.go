package upkeep

import (
	"errors"
	"sync/atomic"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/internal/event"
)

// Keeper brings a store back within its cap after each run of a session. The zero
// Keeper is ready for use.
type Keeper struct{ told atomic.Bool }

// AfterRun follows every run, however it ended. worked says that the run may have
// built or run something. If it did not, and the database and the cap are as they
// were at the last check, nothing is measured or written. A cap that is too small
// for what must be kept gives a notice, once.
func (k *Keeper) AfterRun(dir string, cache *actions.Cache, worked bool) ([]event.Diagnostic, error) {
	limit, err := Cap()
	if err != nil {
		return nil, err
	}
	l := readLedger(dir)
	if worked || l.Cap != limit || l.Database != l.databaseStamp() {
		err = trim(l, cache, limit)
	}
	if err != nil || l.Total <= limit || k.told.Swap(true) {
		return nil, err
	}
	d := event.Warnf(event.StoreOverCap, "the store takes %d KiB, over its cap of %d KiB, as it must keep recent last results and the folders that tools used in the past day", l.Total>>10, limit>>10)
	return []event.Diagnostic{d.WithHelp("raise " + capVariable + ", or run `assay cache clean`")}, nil
}

func trim(l *ledger, cache *actions.Cache, limit int64) error {
	var failure error
	results := l.results()
	if results > limit/2 {
		// Going well below the limit spares the next runs the same work.
		_, failure = cache.Collect(limit/3, false)
		results = l.results()
	}
	extras, err := evict(l.extras(), limit-results, false)
	if err := errors.Join(failure, err); err != nil {
		return err
	}
	l.Cap, l.Total = limit, results+extras
	return l.write()
}
