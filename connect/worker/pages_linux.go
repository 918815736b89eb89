package worker

import (
	"debug/elf"
	"os"
	"syscall"
)

// releaseStartupPages unmaps the binary's code and constants, which the kernel maps again as they are used.
// The initializers of hundreds of packages have touched nearly all of them, and a worker uses few of those packages.
func releaseStartupPages() error {
	binary, err := elf.Open("/proc/self/exe")
	if err != nil {
		return err
	}
	defer binary.Close()
	if binary.Type != elf.ET_EXEC {
		return nil // The addresses in the file are not those in memory.
	}
	for _, segment := range binary.Progs {
		// A segment that nothing can have written is the same when it is read again.
		if segment.Type != elf.PT_LOAD || segment.Flags&elf.PF_W != 0 {
			continue
		}
		pageMask := uint64(os.Getpagesize() - 1)
		start, end := (segment.Vaddr+pageMask)&^pageMask, (segment.Vaddr+segment.Filesz)&^pageMask
		if start >= end {
			continue
		}
		if _, _, errno := syscall.Syscall(syscall.SYS_MADVISE, uintptr(start), uintptr(end-start), syscall.MADV_DONTNEED); errno != 0 {
			return errno
		}
	}
	return nil
}
