package event

// Action is one command of a build or a check.
type Action struct {
	Name   string `json:"name"`
	Cached bool   `json:"cached"`
	// Restored says that its outputs had to be put back from the cache.
	Restored bool `json:"restored,omitempty"`
	Failed   bool `json:"failed,omitempty"`
	// Reason says why it was run and not reused.
	Reason     string `json:"reason,omitempty"`
	Where      string `json:"where"`
	DurationMS int64  `json:"duration_ms"`
	// Output is what a declared action printed.
	Output string `json:"output,omitempty"`
}

// Built is the data of `assay build`.
type Built struct {
	// Tool names the build tools that ran. It is empty for declared actions.
	Tool      string   `json:"tool,omitempty"`
	Artifacts []string `json:"artifacts"`
	Actions   []Action `json:"actions"`
}

// Checked is the data of `assay check`. Its findings are diagnostics.
type Checked struct {
	// Tool is the first of Tools.
	Tool    string   `json:"tool"`
	Tools   []string `json:"tools"`
	Actions []Action `json:"actions"`
}

// Detected is the data of `assay detect`: the main project's tools, and every project.
type Detected struct {
	Toolset
	Projects []Project `json:"projects"`
}

// Project is one ecosystem's project in one folder.
type Project struct {
	Dir       string `json:"dir"`
	Ecosystem string `json:"ecosystem"`
	Toolset
}

// Toolset has nil for a tool that was not found. CheckTool is the first of CheckTools.
type Toolset struct {
	TestRunner   *Tool    `json:"test_runner"`
	BuildTool    *Tool    `json:"build_tool"`
	CheckTool    *Tool    `json:"check_tool"`
	CheckTools   []Tool   `json:"check_tools"`
	DetectedFrom []string `json:"detected_from"`
}

// Names lists its runner, its build tool and its checkers. One tool may be several of those.
func (s Toolset) Names() (names []string) {
	for _, tool := range []*Tool{s.TestRunner, s.BuildTool} {
		if tool != nil {
			names = append(names, tool.Name)
		}
	}
	for _, tool := range s.CheckTools {
		names = append(names, tool.Name)
	}
	return names
}

// Tool is a detected tool. Config is the file or folder that showed it.
type Tool struct {
	Name   string `json:"name"`
	Cmd    string `json:"cmd"`
	Config string `json:"config"`
}
