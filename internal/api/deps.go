package api

import "time"

// InstallScripts lists the install scripts that the caller's own agents have run.
const InstallScripts Call[None, []Script] = "scripts"

// Script is what one install script has been seen to do, over all its runs.
type Script struct {
	Package string    `json:"package"` // name@version
	Event   string    `json:"event"`
	Last    time.Time `json:"last"`
	Sources []string  `json:"opened,omitempty"`
	Hosts   []string  `json:"connected,omitempty"`
}
