package cluster

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor/remote"
	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/store"
)

// Where not even workers may write the action cache, a worker keeps its answers in its own folder. That
// is never done elsewhere: any action may be able to write there, which a guarded cache is meant to rule out.

// rememberedAnswers is how many a worker keeps.
const rememberedAnswers = 500

// nobodyWrites reports whether workers should keep their own answers. It runs an empty batch, and looks for its answer in the action cache.
func (c *Cluster) nobodyWrites(ctx context.Context) bool {
	if c.settings.WorkerCache == config.NoWorkerCache || c.settings.ReadOnly {
		return false
	}
	for range 2 {
		answer, err := c.send(ctx, remote.Job{Root: "/", Timeout: jobOverhead, Repeatable: true}, &batchRequest{})
		if err != nil || answer.Reused {
			return false
		}
	}
	return true
}

// answerFile is where the worker keeps its answer to this batch from this program.
func (w *worker) answerFile() (string, error) {
	program, err := w.workspace.Memo.File("/proc/self/exe")
	return filepath.Join(w.cacheDir(), "answers", cas.Join(program.String(), w.job.Digest.String()).String()), err
}

// recall returns nil unless the file holds a whole answer.
func recall(file string) *batchAnswer {
	data, _ := os.ReadFile(file) // Most batches are new.
	size := len(cas.Digest{})
	if len(data) < size || cas.Digest(data) != cas.Sum(data[size:]) {
		return nil
	}
	answer, err := decodeBatch[batchAnswer](data[size:])
	if answer.Reused = true; err != nil {
		return nil
	}
	return answer
}

// remember keeps an answer, and drops the oldest beyond the limit. A fault costs only a later run.
func remember(file string, answer []byte) {
	dir, sum := filepath.Dir(file), cas.Sum(answer)
	if os.MkdirAll(dir, 0o700) != nil || store.WriteFile(file, append(sum[:], answer...)) != nil {
		return
	}
	entries, _ := os.ReadDir(dir)
	written := map[string]time.Time{}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			written[entry.Name()] = info.ModTime()
		}
	}
	slices.SortFunc(entries, func(a, b os.DirEntry) int { return written[b.Name()].Compare(written[a.Name()]) })
	for _, old := range entries[min(len(entries), rememberedAnswers):] {
		_ = os.Remove(filepath.Join(dir, old.Name()))
	}
}
