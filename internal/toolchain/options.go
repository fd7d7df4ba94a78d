package toolchain

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/assay-build/assay/internal/event"
)

// Flag is one flag of `go test`, as typed. assay takes those as its own.
type Flag struct{ Name, Value string }

// Invalid is the error for a flag's value.
func (f Flag) Invalid(err error) error {
	if numeric, ok := errors.AsType[*strconv.NumError](err); ok {
		err = numeric.Err
	}
	return event.Errorf(event.UsageInvalid, "invalid value %q for -%s: %v", f.Value, f.Name, err)
}

// Options are the flags that mean the same for every tool.
type Options struct {
	// Count is zero unless -count was given.
	Count int
	// Timeout is nil unless -timeout was given.
	Timeout *time.Duration
	// Seed is the number given to -shuffle, if any.
	Seed                           *int64
	Jobs                           int
	FailFast, Cover, Race, Shuffle bool
	CoverProfile                   string
	// Produces says that the tests leave files for the user, so that each must run, and on this machine.
	Produces bool
	// Variant holds the flags that can change a test's verdict, as opposed to which
	// tests run, how often and what is reported.
	Variant []string

	// RunsNothing says that the flags ask only for a build, as -run '^$' and -count=0 do.
	RunsNothing bool

	run, skip filter
	parts     map[string]Part
	piece     Piece
}

// ParseFlags lets later flags win. It passes over those that only a Planner knows.
func ParseFlags(flags []Flag) (*Options, error) {
	o, impliesCover, last := &Options{}, map[string]bool{}, map[string]string{}
	for _, flag := range flags {
		if !slices.Contains(strings.Fields("run skip count failfast p vet cover covermode coverpkg coverprofile artifacts outputdir gocoverdir"), flag.Name) {
			o.Variant = append(o.Variant, flag.Name+"="+flag.Value)
		}
		var err error
		switch last[flag.Name] = flag.Value; flag.Name {
		case "race":
			o.Race, err = strconv.ParseBool(flag.Value)
		case "cover":
			o.Cover, err = strconv.ParseBool(flag.Value)
		case "artifacts":
			o.Produces, err = strconv.ParseBool(flag.Value)
		case "failfast":
			o.FailFast, err = strconv.ParseBool(flag.Value)
		case "count":
			if o.Count = 0; flag.Value != "0" {
				o.Count, err = positive(flag.Value)
			}
		case "p":
			o.Jobs, err = positive(flag.Value)
		case "parallel":
			_, err = positive(flag.Value)
		case "timeout":
			o.Timeout = new(time.Duration)
			*o.Timeout, err = time.ParseDuration(flag.Value)
		case "shuffle":
			if o.Shuffle, o.Seed = flag.Value != "off", nil; o.Shuffle && flag.Value != "on" {
				o.Seed = new(int64)
				*o.Seed, err = strconv.ParseInt(flag.Value, 10, 64)
			}
		case "run":
			o.run, err = parseFilter(flag.Value)
		case "skip":
			o.skip, err = parseFilter(flag.Value)
		case "coverprofile":
			o.CoverProfile = flag.Value
		case "covermode", "coverpkg":
			impliesCover[flag.Name] = flag.Value != ""
		}
		if err != nil {
			return nil, flag.Invalid(err)
		}
	}
	o.Produces = o.Produces || last["gocoverdir"] != ""
	o.RunsNothing = last["run"] == "^$" || last["count"] == "0"
	o.Cover = o.Cover || impliesCover["covermode"] || impliesCover["coverpkg"] || o.CoverProfile != ""
	return o, nil
}

func positive(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return 0, errors.New("want a number from 1 up")
	}
	return n, nil
}

// Shuffles reports whether the flags, or the tests' own arguments, ask for a new order.
func (o *Options) Shuffles(args []string) bool {
	return o.Shuffle || slices.ContainsFunc(args, func(arg string) bool {
		name, value, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		return name == "test.shuffle" && value != "off"
	})
}
