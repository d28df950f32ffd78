// Package release reads the archives in which tools are published: wheels, jars and gzipped tar files.
package release

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

const (
	// maxUnpacked and maxFiles bound one archive.
	maxUnpacked, maxFiles = 512 << 20, 1 << 16
	// maxSearched bounds the start of a file that Grep looks at, and maxMatches its answer.
	maxSearched, maxMatches = 1 << 20, 8
)

// ErrLimit is the error for an archive that unpacks to too much.
var ErrLimit = errors.New("the archive is too large")

// Entry names a file by its place in a release and by its content.
func Entry(name string, digest [sha256.Size]byte) string { return fmt.Sprintf("%x %s", digest, name) }

// List returns an [Entry] for each file in an archive.
func List(archive []byte) (entries []string, err error) {
	err = each(archive, func(name string, content io.Reader) error {
		digest := sha256.New()
		_, err := io.Copy(digest, content)
		entries = append(entries, Entry(name, [sha256.Size]byte(digest.Sum(nil))))
		return err
	})
	if err != nil {
		return nil, err
	}
	return entries, nil
}

// Grep returns the last group of the first few different matches of a pattern in an archive's files.
func Grep(archive []byte, pattern *regexp.Regexp) (found []string, err error) {
	err = each(archive, func(_ string, content io.Reader) error {
		data, err := io.ReadAll(io.LimitReader(content, maxSearched))
		for _, match := range pattern.FindAllSubmatch(data, maxMatches) {
			if group := string(match[len(match)-1]); len(found) < maxMatches && !slices.Contains(found, group) {
				found = append(found, group)
			}
		}
		return err
	})
	return found, err
}

type visitor func(name string, content io.Reader) error

// each visits the regular files of an archive, within the limits.
func each(archive []byte, visit visitor) error {
	left, files := &io.LimitedReader{N: maxUnpacked}, 0
	bounded := func(name string, content io.Reader) error {
		left.R = content
		err := visit(name, left)
		if files++; left.N == 0 || files > maxFiles {
			return ErrLimit
		}
		return err
	}
	if unzipped, err := gzip.NewReader(bytes.NewReader(archive)); err == nil {
		return eachInTar(io.LimitReader(unzipped, maxUnpacked), bounded)
	}
	return eachInZip(archive, bounded)
}

// eachInTar leaves out the one folder that holds all of a package's files.
func eachInTar(stream io.Reader, visit visitor) error {
	for archive := tar.NewReader(stream); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && header.Typeflag == tar.TypeReg {
			_, name, _ := strings.Cut(header.Name, "/")
			err = visit(name, archive)
		}
		if err != nil {
			return err
		}
	}
}

func eachInZip(data []byte, visit visitor) error {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return err
	}
	for _, file := range archive.File {
		if !file.Mode().IsRegular() {
			continue
		}
		content, err := file.Open()
		if err == nil {
			err = errors.Join(visit(file.Name, content), content.Close())
		}
		if err != nil {
			return err
		}
	}
	return nil
}
