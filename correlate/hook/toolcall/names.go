// Package toolcall describes a tool call and the answer to it, in no client's own form.
package toolcall

import "vigil/internal/clients"

// AfterTool is [clients.AfterTool].
const AfterTool = clients.AfterTool

// BeforeTool is [clients.BeforeTool].
const BeforeTool = clients.BeforeTool

// CannotRedact is [clients.CannotRedact].
const CannotRedact = clients.CannotRedact

// ConfigChange is [clients.ConfigChange].
const ConfigChange = clients.ConfigChange

// Event is [clients.Event].
type Event = clients.Event

// Fetch is [clients.Fetch].
const Fetch = clients.Fetch

// Input is [clients.Input].
type Input = clients.Input

// Key is [clients.Key].
const Key = clients.Key

// Kind is [clients.Kind].
type Kind = clients.Kind

// Leaf is [clients.Leaf].
type Leaf = clients.Leaf

// Local is [clients.Local].
const Local = clients.Local

// Moment is [clients.Moment].
type Moment = clients.Moment

// NewTools is [clients.NewTools].
var NewTools = clients.NewTools

// Number is [clients.Number].
const Number = clients.Number

// Other is [clients.Other].
const Other = clients.Other

// ParseInput is [clients.ParseInput].
var ParseInput = clients.ParseInput

// Prompt is [clients.Prompt].
const Prompt = clients.Prompt

// Read is [clients.Read].
const Read = clients.Read

// Reply is [clients.Reply].
type Reply = clients.Reply

// Send is [clients.Send].
const Send = clients.Send

// SessionStart is [clients.SessionStart].
const SessionStart = clients.SessionStart

// Shell is [clients.Shell].
const Shell = clients.Shell

// String is [clients.String].
const String = clients.String

// Tables is [clients.Tables].
type Tables = clients.Tables

// Tool is [clients.Tool].
type Tool = clients.Tool

// Tools is [clients.Tools].
type Tools = clients.Tools

// WebSearch is [clients.WebSearch].
const WebSearch = clients.WebSearch

// Write is [clients.Write].
const Write = clients.Write
