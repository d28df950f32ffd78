// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The ways in which a call could type at a person's terminal. None marks the call: the daemon only
// needs them to know whether an answer to one of its questions is the person's.
#pragma once

#include "events.h"

#define DEVPTS_SUPER_MAGIC 0x1cd1
#define TIOCSTI 0x5412
#define MAX_SOCKET_PATH 109

// report_contact tells of a server outside any call, by its pid and the path of its socket, or of a terminal, by its
// inode. With neither it tells of keys that may have gone to any terminal.
__noinline int report_contact(struct proc *proc, u32 server, u64 socket, u64 terminal)
{
	if (!proc || !proc->call)
		return 0;
	struct event_buf *d = begin(proc, EVENT_CONTACT);
	if (d) {
		d->event.number = server;
		if (socket)
			extend(d, 0, bpf_probe_read_kernel_str(d->text, MAX_SOCKET_PATH, (void *)socket));
		if (terminal)
			d->event.file = id_of((struct inode *)terminal);
	}
	if (!send(d, NEEDED))
		COUNT(lost_facts);
	return 0;
}

static __always_inline void on_device_open(struct proc *proc, struct inode *inode, u32 mode)
{
	if (mode & FMODE_WRITE && BPF_CORE_READ(inode, i_sb, s_magic) == DEVPTS_SUPER_MAGIC)
		report_contact(proc, 0, 0, (u64)inode);
}

static __always_inline void on_ioctl(struct proc *proc, u32 request)
{
	if (request == TIOCSTI)
		report_contact(proc, 0, 0, 0);
}
