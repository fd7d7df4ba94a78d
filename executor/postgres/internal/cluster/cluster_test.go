package cluster

import (
	"context"
	"strings"
	"testing"
)

func TestOnlyOwnNamesParse(t *testing.T) {
	own := name{ofTemplate, 1<<63 - 1, 1<<32 - 1}
	if got, ok := parseName(own.String()); !ok || got != own || len(own.String()) > 63 {
		t.Errorf("%s became %+v", own, got)
	}
	for _, text := range []string{"", "assay_test", own.String() + "_copy", strings.Replace(own.String(), "7f", "6f", 1), "a_b_c_d_e"} {
		if _, ok := parseName(text); ok {
			t.Errorf("%q counts as assay's", text)
		}
	}
}

func TestMalformedURLsAreNotQuoted(t *testing.T) {
	for _, text := range []string{
		"host=db password=hunter2", "mysql://u:hunter2@db/x", "postgres://u:a@hunter2@db/x", "postgres://u:1/hunter2@db/x",
		"postgres://u:1?hunter2@db/x", "postgres://u:hunter2%zz@db/x", "postgres://u:hunter2@db:port/x", "postgres://u:hunter2",
	} {
		if _, err := ParseURL(text); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v", text, err)
		}
	}
}

func TestPublicURL(t *testing.T) {
	for text, want := range map[string]string{
		"postgres://u:hunter2@a:1,b:2/db?sslmode=require":      "postgres://u@a:1,b:2/kept?sslmode=require",
		"postgresql://?host=/tmp&pass%77ord=hunter2&dbname=db": "postgresql:///kept?host=/tmp",
		"postgres://db": "postgres://db/kept",
	} {
		if got := PublicURL(text, "kept"); got != want {
			t.Errorf("%s became %s", text, got)
		}
	}
}

func TestBudgetExemptsTheOldestHolder(t *testing.T) {
	b := newBudget(1)
	session, end := context.WithCancel(t.Context())
	for range 3 {
		if err := b.Spend(session, "oldest"); err != nil {
			t.Fatal(err)
		}
	}
	ended := false
	admitted := make(chan bool)
	go func() { admitted <- b.Spend(t.Context(), "next") == nil && ended }()
	ended = true
	end()
	if !<-admitted {
		t.Error("the budget was exceeded")
	}
}
