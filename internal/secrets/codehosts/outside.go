package codehosts

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"

	"vigil/internal/support/lazy"
)

const (
	// maxManifests bounds the lists of dependencies that are read, and maxManifest the bytes of each.
	maxManifests, maxManifest = 32, 256 << 10
)

var (
	manifestName = lazy.Regexp(`^(package\.json|requirements.*\.txt|pyproject\.toml|Pipfile|setup\.py|Gemfile|composer\.json|` +
		`Cargo\.toml|pom\.xml|build\.gradle.*)$`)
	// libraries are those that read a file in the home folder whether or not the program asks them to.
	libraries = []struct {
		reads string
		// inManifest finds the library among the dependencies. Python's is a dependency of nearly every other.
		inManifest *regexp.Regexp
		extension  string
	}{
		{reads: ".netrc", extension: ".py"},
		{reads: ".aws/credentials", inManifest: regexp.MustCompile(`aws-sdk|awssdk|boto3|botocore`)},
		{
			reads:      ".config/gcloud/application_default_credentials.json",
			inManifest: regexp.MustCompile(`google-cloud|google-auth|firebase-admin|cloud\.google\.com/go`),
		},
	}
)

// outsideFiles returns the files that a folder's libraries read. The caller holds f.scanning.
func (u *user) outsideFiles(f *folder) (outside []string) {
	manifests, extensions := []string{"go.mod"}, map[string]bool{}
	for file := range f.versions {
		if extensions[path.Ext(file)] = true; manifestName().MatchString(path.Base(file)) {
			manifests = append(manifests, file)
		}
	}
	slices.SortFunc(manifests, shortestFirst)
	var text []byte
	for _, file := range manifests[:min(len(manifests), maxManifests)] {
		data, _ := u.Files.FS.ReadFile(filepath.Join(f.project.Root, file), maxManifest) // what is missing names nothing
		text = append(text, data...)
	}
	for _, library := range libraries {
		if library.inManifest == nil && extensions[library.extension] || library.inManifest != nil && library.inManifest.Match(text) {
			outside = append(outside, filepath.Join(u.HomeDir(), library.reads))
		}
	}
	return outside
}
