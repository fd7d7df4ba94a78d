package openapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// Error is a mistake in a file. Line is 0 if it is not known.
type Error struct {
	Line    int
	Message string
	// at is the path to the value at fault.
	at []string
}

func (e *Error) Error() string { return e.Message }

// node is a value of the document, which is JSON, and the path to it.
type node struct {
	value any
	at    []string
}

func (n node) errorf(format string, args ...any) error {
	return &Error{Message: "at /" + strings.Join(n.at, "/") + ": " + fmt.Sprintf(format, args...), at: n.at}
}

func (n node) object() map[string]any {
	object, _ := n.value.(map[string]any)
	return object
}

func (n node) text() string {
	text, _ := n.value.(string)
	return text
}

// get returns a member or an item. Its value is nil if there is none.
func (n node) get(key string) node {
	child := node{n.object()[key], append(slices.Clip(n.at), key)}
	if list, ok := n.value.([]any); ok {
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(list) {
			child.value = list[i]
		}
	}
	return child
}

// children returns an object's members by name, or a list's items.
func (n node) children() (all []node) {
	for _, key := range slices.Sorted(maps.Keys(n.object())) {
		all = append(all, n.get(key))
	}
	list, _ := n.value.([]any)
	for i := range list {
		all = append(all, n.get(strconv.Itoa(i)))
	}
	return all
}

func (n node) key() string { return n.at[len(n.at)-1] }

// target returns what the $ref in from points at, in the document n.
func (n node) target(from node) (node, error) {
	ref := from.get("$ref")
	pointer, ok := strings.CutPrefix(ref.text(), "#/")
	if !ok {
		return n, ref.errorf("%q is not in this file: bundle the description into one", ref.text())
	} else if plain, err := url.PathUnescape(pointer); err == nil {
		pointer = plain
	}
	for key := range strings.SplitSeq(pointer, "/") {
		n = n.get(strings.ReplaceAll(strings.ReplaceAll(key, "~1", "/"), "~0", "~"))
	}
	if n.value == nil {
		return n, ref.errorf("there is no %s", ref.text())
	}
	return n, nil
}

// follow returns the object that from is, or that its references lead to.
func (n node) follow(from node) (_ node, err error) {
	const longestChain = 20
	for range longestChain {
		if from.object() == nil {
			return from, from.errorf("an object is wanted")
		} else if from.object()["$ref"] == nil {
			return from, nil
		} else if from, err = n.target(from); err != nil {
			return from, err
		}
	}
	return from, from.errorf("its $ref leads in a circle")
}

// decode reads JSON or YAML.
func decode(data []byte) (root node, err error) {
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return root, &Error{Message: "it is not UTF-8 text"}
	}
	if bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) {
		err := json.Unmarshal(data, &root.value)
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return root, &Error{Line: 1 + bytes.Count(data[:max(syntax.Offset-1, 0)], []byte("\n")), Message: "invalid JSON: " + err.Error()}
		}
		return root, err
	}
	var document yaml.Node
	if err = yaml.Unmarshal(data, &document); err == nil {
		keepText(&document)
		err = document.Decode(&root.value)
	}
	if err != nil {
		// The library names every line but the first.
		problem := &Error{Line: 1, Message: "invalid YAML: " + strings.TrimPrefix(err.Error(), "yaml: ")}
		if match := regexp.MustCompile(`line (\d+): (.*)`).FindStringSubmatch(err.Error()); match != nil {
			problem.Line, _ = strconv.Atoi(match[1])
			problem.Message = "invalid YAML: " + match[2]
		}
		return root, problem
	}
	return root, nil
}

// keepText leaves keys and dates as they are written, since JSON has only text for those.
func keepText(n *yaml.Node) {
	for i, child := range n.Content {
		if child.Kind == yaml.ScalarNode && (child.Tag == "!!timestamp" || n.Kind == yaml.MappingNode && i%2 == 0 && child.Tag != "!!merge") {
			child.Tag = "!!str"
		}
		keepText(child)
	}
}

// lineOf finds the line of a value, or of the nearest one around it. JSON is YAML too.
func lineOf(data []byte, at []string) int {
	var document yaml.Node
	if yaml.Unmarshal(data, &document) != nil || len(document.Content) == 0 {
		return 0
	}
	n := document.Content[0]
	line := n.Line
	for _, key := range at {
		var next *yaml.Node
		for i, child := range n.Content {
			if n.Kind == yaml.SequenceNode && strconv.Itoa(i) == key {
				next, line = child, child.Line
			} else if n.Kind == yaml.MappingNode && i%2 == 0 && child.Value == key {
				next, line = n.Content[i+1], child.Line
			}
		}
		if n = next; n == nil {
			break
		}
	}
	return line
}
