// Package sidecar tests the sidecar from outside: behind real proxies, started
// from the files in configs/sidecar, and by its calls.
package sidecar
