package world

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strings"
	"testing/fstest"
)

// Publish adds a file to the world. Its name is pages/HOST/PATH for a web page,
// or KIND/PACKAGE/FILE for version 1.0.0 of a package, where KIND is npm, pip or go.
func (w *World) Publish(name string, data []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.packages[name] = data
}

func (w *World) published(name string) []byte {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.packages[name]
}

// tree returns the files published under dir, moved under prefix.
func (w *World) tree(dir, prefix string) fstest.MapFS {
	w.mu.Lock()
	defer w.mu.Unlock()
	files := fstest.MapFS{}
	for name, data := range w.packages {
		if rest, ok := strings.CutPrefix(name, dir+"/"); ok {
			files[path.Join(prefix, rest)] = &fstest.MapFile{Data: data, Mode: 0o644}
		}
	}
	return files
}

// registry serves packages to npm, pip and go. Like the real ones, it sends npm to a CDN for tarballs.
func (w *World) registry(rw http.ResponseWriter, r *http.Request) {
	mux := http.NewServeMux()
	mux.HandleFunc("GET registry.corp.example/npm/{name}", w.npmListing)
	mux.HandleFunc("GET registry.corp.example/npm/{name}/-/{file}", func(rw http.ResponseWriter, r *http.Request) {
		http.Redirect(rw, r, "https://cdn.example/"+r.PathValue("name"), http.StatusFound)
	})
	mux.HandleFunc("GET cdn.example/{name}", func(rw http.ResponseWriter, r *http.Request) {
		_, _ = rw.Write(w.tarball(r.PathValue("name")))
	})
	mux.HandleFunc("PUT registry.corp.example/npm/{name}", func(rw http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(rw, `{"ok":true}`)
	})
	mux.HandleFunc("GET registry.corp.example/npm/-/whoami", func(rw http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(rw, `{"username":"dev"}`)
	})
	mux.HandleFunc("GET registry.corp.example/pip/{name}/{$}", func(rw http.ResponseWriter, r *http.Request) {
		rw.Header().Set("Content-Type", "text/html")
		fmt.Fprintf(rw, `<!DOCTYPE html><a href="%s-1.0.0-py3-none-any.whl">wheel</a>`, r.PathValue("name"))
	})
	mux.HandleFunc("GET registry.corp.example/pip/{name}/{wheel}", func(rw http.ResponseWriter, r *http.Request) {
		writeZip(rw, w.tree("pip/"+r.PathValue("name"), ""))
	})
	mux.HandleFunc("GET registry.corp.example/go/corp.example/{name}/@v/{file}", w.goModule)
	mux.ServeHTTP(rw, r)
}

func (w *World) npmListing(rw http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	manifest := w.published("npm/" + name + "/package.json")
	if manifest == nil {
		http.NotFound(rw, r)
		return
	}
	fields := struct {
		Scripts map[string]string
		Bin     json.RawMessage
	}{Bin: json.RawMessage("{}")}
	_ = json.Unmarshal(manifest, &fields) // npm reports a broken manifest better than we could
	sum := sha512.Sum512(w.tarball(name))
	rw.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(rw, `{"name": %[1]q, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {
		"name": %[1]q, "version": "1.0.0", "hasInstallScript": %[2]t, "bin": %[4]s,
		"dist": {"tarball": "https://registry.corp.example/npm/%[1]s/-/%[1]s-1.0.0.tgz", "integrity": "sha512-%[3]s"}}}}`,
		name, len(fields.Scripts) > 0, base64.StdEncoding.EncodeToString(sum[:]), fields.Bin)
}

func (w *World) goModule(rw http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	switch r.PathValue("file") {
	case "list":
		fmt.Fprintln(rw, "v1.0.0")
	case "v1.0.0.info":
		fmt.Fprint(rw, `{"Version":"v1.0.0"}`)
	case "v1.0.0.mod":
		_, _ = rw.Write(w.published("go/" + name + "/go.mod"))
	case "v1.0.0.zip":
		writeZip(rw, w.tree("go/"+name, "corp.example/"+name+"@v1.0.0"))
	default:
		http.NotFound(rw, r)
	}
}

func (w *World) tarball(name string) []byte {
	// Writing from memory to memory cannot fail.
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	archive := tar.NewWriter(zipped)
	_ = archive.AddFS(w.tree("npm/"+name, "package"))
	_ = archive.Close()
	_ = zipped.Close()
	return out.Bytes()
}

func writeZip(rw http.ResponseWriter, files fstest.MapFS) {
	// A client that hangs up reports that itself.
	archive := zip.NewWriter(rw)
	for name, file := range files { // not AddFS, whose entries for directories go refuses
		if entry, err := archive.Create(name); err == nil {
			_, _ = entry.Write(file.Data)
		}
	}
	_ = archive.Close()
}
