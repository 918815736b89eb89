//go:build !linux

package worker

func releaseStartupPages() error { return nil }
