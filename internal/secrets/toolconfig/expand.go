package toolconfig

import "vigil/internal/support/lazy"

var expansion = lazy.Regexp(`\$\{?(?:env\.)?([A-Za-z_]\w*)`)

// Expanded returns the names of the variables that a tool puts into a setting's value.
func Expanded(value string) (names []string) {
	for _, match := range expansion().FindAllStringSubmatch(value, -1) {
		names = append(names, match[1])
	}
	return names
}
