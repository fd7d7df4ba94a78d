package report

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/report/printable"
)

// These tests run on synctest's clock, so sleeping takes no time.

func onTerminal(columns, rows int) (*Text, *strings.Builder) {
	var screen strings.Builder
	text := NewText(&screen, atRoot)
	text.size = func() (int, int) { return columns, rows }
	return text, &screen
}

func busy(text *Text, wait time.Duration) {
	text.Event(event.Planned{Total: 10, Cached: 1})
	text.Event(event.Building{Packages: []string{"./api", "./web"}})
	text.Event(event.Finished{Test: saveTest()})
	for i := range 7 {
		text.Event(event.Started{ID: fmt.Sprintf("./cart:Test合計%d", 7-i)})
		time.Sleep(time.Millisecond)
	}
	time.Sleep(wait)
	text.Stop()
	time.Sleep(time.Minute)
	synctest.Wait()
}

func TestQuickRunDrawsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		text, screen := onTerminal(80, 24)
		busy(text, frameEvery/2)
		if screen.Len() > 0 {
			t.Errorf("drew %q", screen)
		}
	})
}

func TestRegionIsRedrawnOnlyWhenItChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		text, screen := onTerminal(80, 24)
		busy(text, 1500*time.Millisecond)
		snapshot(t, "live", strings.NewReplacer("\x1b", "␛", "\r", "␍").Replace(screen.String())+"\n")
	})
}

func TestRegionFitsTheScreen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for columns := 1; columns < 30; columns++ {
			text, screen := onTerminal(columns, 6)
			busy(text, frameEvery)
			frame, erased := strings.CutSuffix(screen.String(), eraseRegion)
			lines := strings.Split(strings.ReplaceAll(ansi.Strip(frame), "\r", ""), "\n")
			if !erased || len(lines) > 6 {
				t.Errorf("drew %q", screen)
			}
			for _, line := range lines {
				if printable.Width(line) >= columns {
					t.Errorf("%q does not fit %d columns", line, columns)
				}
			}
		}
	})
}

func TestLogHasProgressLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		snapshot(t, "log", render(atRoot, func(text *Text) { busy(text, 25*time.Second) }))
	})
}

func TestAbilities(t *testing.T) {
	for setting, want := range map[string][2]bool{
		"TERM=xterm": {true, true}, "CI=false": {true, true}, "NO_COLOR=1": {true, false}, "CI=true": {}, "TERM=dumb": {},
	} {
		name, value, _ := strings.Cut(setting, "=")
		live, colour := abilities(func(key string) string { return map[string]string{name: value}[key] })
		if got := [2]bool{live, colour}; got != want {
			t.Errorf("%s: live and colour are %v, want %v", setting, got, want)
		}
	}
}
