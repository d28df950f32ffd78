package newborn

import "golang.org/x/sys/unix"

// stackPointer returns that register, and false for a 32-bit program, whose registers fill only the start.
func stackPointer(r *unix.PtraceRegs) (_ *uint64, isNative bool) { return &r.Rsp, r.Rsp != 0 }
