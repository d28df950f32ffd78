// Package fingerprint finds known secrets again, in any spelling, from keyed hashes alone.
package fingerprint

import "vigil/internal/secrets/detect"

// HasMarker is [detect.HasMarker].
var HasMarker = detect.HasMarker

// Index is [detect.Index].
type Index = detect.Index

// Marker is [detect.Marker].
const Marker = detect.Marker

// Match is [detect.Match].
type Match = detect.Match

// NewIndex is [detect.NewIndex].
var NewIndex = detect.NewIndex

// Print is [detect.Print].
type Print = detect.Print

// Redact is [detect.Redact].
var Redact = detect.Redact

// Trail is [detect.Trail].
type Trail = detect.Trail

// ErrLimit is [detect.ErrLimit].
var ErrLimit = detect.ErrLimit

// Mask is [detect.Mask].
var Mask = detect.Mask
