package clients

// Known tells the correlator how the clients that VIGIL knows start their programs.
type Known struct{}

// Programs is ClientNames.
func (Known) Programs() []string { return ClientNames() }

// Running is the function of that name.
func (Known) Running(program string, argv []string) string { return Running(program, argv) }

// CallIn is the function of that name.
func (Known) CallIn(client string, env []string) (string, bool) { return CallIn(client, env) }

// IsPrelude is the function of that name.
func (Known) IsPrelude(client string, argv []string) bool { return IsPrelude(client, argv) }

// Relaunches reports whether a client goes on in a child of its own.
func (Known) Relaunches(client string) bool { return client != ClaudeCode }

// HookOf is the function of that name.
func (Known) HookOf(command string) (program, client string) { return HookOf(command) }

// Launchers is the function of that name.
func (Known) Launchers(project, home string) []string { return Launchers(project, home) }

// CommandsIn is the function of that name.
func (Known) CommandsIn(file string, data []byte) ([]string, bool) { return CommandsIn(file, data) }
