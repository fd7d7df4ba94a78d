package lsp

// The parts of the Language Server Protocol 3.17 that the server uses.

// uri is spelt as the client spelt it: editors compare them as text.
type uri string

// position counts from 0, and its Character in UTF-16 code units.
type position struct {
	Line      int `json:"line"`
	Character int `json:"character"`
}

type span struct {
	Start position `json:"start"`
	End   position `json:"end"`
}

type location struct {
	URI   uri  `json:"uri"`
	Range span `json:"range"`
}

type folder struct {
	URI uri `json:"uri"`
}

type initializeParams struct {
	RootURI          uri      `json:"rootUri"`
	WorkspaceFolders []folder `json:"workspaceFolders"`
	Capabilities     struct {
		Workspace struct {
			CodeLens struct {
				RefreshSupport bool `json:"refreshSupport"`
			} `json:"codeLens"`
		} `json:"workspace"`
	} `json:"capabilities"`
}

// capabilities asks for a document's whole text on each change.
const capabilities = `{
	"positionEncoding": "utf-16",
	"textDocumentSync": {"openClose": true, "change": 1, "save": {}},
	"codeLensProvider": {},
	"codeActionProvider": true,
	"executeCommandProvider": {"commands": ["` + runCommand + `"]},
	"workspace": {"workspaceFolders": {"supported": true, "changeNotifications": true}}
}`

type foldersParams struct {
	Event struct {
		Added   []folder `json:"added"`
		Removed []folder `json:"removed"`
	} `json:"event"`
}

// documentParams covers every textDocument method.
type documentParams struct {
	TextDocument struct {
		URI  uri    `json:"uri"`
		Text string `json:"text"`
	} `json:"textDocument"`
	ContentChanges []struct {
		Text string `json:"text"`
	} `json:"contentChanges"`
	Range span `json:"range"`
}

type command struct {
	Title     string   `json:"title"`
	Command   string   `json:"command"`
	Arguments []target `json:"arguments"`
}

type codeLens struct {
	Range   span    `json:"range"`
	Command command `json:"command"`
}

// severity numbers both diagnostics and messages.
type severity int

const (
	severityError severity = iota + 1
	severityWarning
	severityInfo
)

type diagnostic struct {
	Range    span      `json:"range"`
	Severity severity  `json:"severity"`
	Code     string    `json:"code"`
	Source   string    `json:"source"`
	Message  string    `json:"message"`
	Related  []related `json:"relatedInformation,omitempty"`
}

type related struct {
	Location location `json:"location"`
	Message  string   `json:"message"`
}

type publishParams struct {
	URI         uri          `json:"uri"`
	Diagnostics []diagnostic `json:"diagnostics"`
}

type messageParams struct {
	Type    severity `json:"type"`
	Message string   `json:"message"`
}

// The protocol's own error codes.
const (
	codeNotInitialized = -32002
	codeCancelled      = -32800
)
