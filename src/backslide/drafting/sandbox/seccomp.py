"""The seccomp filter: a list of the system calls that are allowed, for x86_64 and aarch64."""

from __future__ import annotations

import errno
import struct

ARCHITECTURES = {"x86_64": (1, 0xC000003E), "aarch64": (2, 0xC00000B7)}
"""The column of the tables below, and the kernel's name for the architecture."""

# Each entry is name:x86_64:aarch64, and a call that an architecture lacks has no number.
_ALLOWED = """
    read:0:63 write:1:64 readv:19:65 writev:20:66 pread64:17:67 pwrite64:18:68 close:3:57
    close_range:436:436 lseek:8:62 dup:32:23 dup2:33: dup3:292:24 pipe:22: pipe2:293:59 stat:4:
    fstat:5:80 lstat:6: newfstatat:262:79 statx:332:291 statfs:137:43 fstatfs:138:44 access:21:
    faccessat:269:48 faccessat2:439:439 readlink:89: readlinkat:267:78 getdents64:217:61
    getcwd:79:17 chdir:80:49 fchdir:81:50 mkdir:83: mkdirat:258:34 rmdir:84: unlink:87:
    unlinkat:263:35 rename:82: renameat:264:38 renameat2:316:276 symlink:88: symlinkat:266:36
    link:86: linkat:265:37 ftruncate:77:46 fsync:74:82 fdatasync:75:83 flock:73:32 umask:95:166
    sendfile:40:71 mmap:9:222 munmap:11:215 mremap:25:216 mprotect:10:226 madvise:28:233
    msync:26:227 brk:12:214 futex:202:98 set_robust_list:273:99 set_tid_address:218:96 rseq:334:293
    arch_prctl:158: membarrier:324:283 rt_sigaction:13:134 rt_sigprocmask:14:135
    rt_sigreturn:15:139 rt_sigsuspend:130:133 rt_sigpending:127:136 rt_sigtimedwait:128:137
    sigaltstack:131:132 restart_syscall:219:128 pause:34: alarm:37: setitimer:38:103
    getitimer:36:102 nanosleep:35:101 clock_nanosleep:230:115 clock_gettime:228:113
    clock_getres:229:114 gettimeofday:96:169 time:201: times:100:153 poll:7: ppoll:271:73
    select:23: pselect6:270:72 epoll_create1:291:20 epoll_ctl:233:21 epoll_wait:232:
    epoll_pwait:281:22 eventfd2:290:19 sendto:44:206 recvfrom:45:207 sendmsg:46:211 recvmsg:47:212
    shutdown:48:210 getsockname:51:204 getpeername:52:205 getsockopt:55:209 fork:57: vfork:58:
    execve:59:221 wait4:61:260 waitid:247:95 exit:60:93 exit_group:231:94 sched_yield:24:124
    sched_getaffinity:204:123 getpid:39:172 getppid:110:173 gettid:186:178 getpgrp:111:
    getpgid:121:155 getsid:124:156 getuid:102:174 geteuid:107:175 getgid:104:176 getegid:108:177
    getgroups:115:158 getrlimit:97:163 getrusage:98:165 getrandom:318:278 uname:63:160
    sysinfo:99:179
"""
# Landlock does not guard a file's attributes. Copying needs these, so they only pretend to work.
_IGNORED = """
    chmod:90: fchmod:91:52 fchmodat:268:53 fchmodat2:452:452 utimensat:280:88 listxattr:194:11
    llistxattr:195:12 flistxattr:196:13
"""
_REFUSED = """
    socket:41:198 connect:42:203 bind:49:200 setsid:112:157 setpgid:109:154 ptrace:101:117
    truncate:76:45 chown:92: fchown:93:55 lchown:94: fchownat:260:54 setpriority:141:140
"""
_CONDITIONAL = """
    clone:56:220 socketpair:53:199 kill:62:129 tkill:200:130 tgkill:234:131 fcntl:72:25 ioctl:16:29
    prlimit64:302:261 open:2: openat:257:56
"""

_LOAD, _AND, _IF_EQUAL, _RETURN = 0x20, 0x54, 0x15, 0x06
_ALLOW, _ERRNO, _KILL = 0x7FFF0000, 0x00050000, 0x80000000
_DENY = _ERRNO | errno.EPERM
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16

_NEW_NAMESPACE_OR_PARENT = 0x7E028000
_MODE_AND_TRUNCATE, _EMPTY_UNWRITTEN = 0x203, (0x200, 0x203)
_STREAM_TYPES = (0x1, 0x801, 0x80001, 0x80801)
_SET_SIGNAL_OWNER_OR_LEASE = (8, 15, 1024)
_HARMLESS_IOCTLS = (0x5401, 0x5413, 0x541B, 0x5421, 0x5450, 0x5451)

Step = tuple[int, int, int, int]
"""A BPF instruction: its code, the jumps if true and if false, and its operand."""


def program(machine: str, pid: int, *, signals_scoped: bool) -> bytes:
    """The filter for the process `pid`. Where Landlock scopes signals, it needs no rule on them."""
    column, architecture = ARCHITECTURES[machine]
    signals = [_returns(_ALLOW)] if signals_scoped else _by_argument(0, (0, pid), _ALLOW, _DENY)
    rules = {
        "clone": _by_argument(0, (0,), _ALLOW, _DENY, _NEW_NAMESPACE_OR_PARENT),
        # Before Linux 6.2, Landlock lets a file be emptied if it is not opened for writing.
        "open": _by_argument(1, _EMPTY_UNWRITTEN, _DENY, _ALLOW, _MODE_AND_TRUNCATE),
        "openat": _by_argument(2, _EMPTY_UNWRITTEN, _DENY, _ALLOW, _MODE_AND_TRUNCATE),
        # asyncio needs a connected pair. A datagram pair could still send to any local socket.
        "socketpair": _by_argument(1, _STREAM_TYPES, _ALLOW, _DENY),
        "kill": signals,
        "tkill": signals,
        "tgkill": signals,
        "fcntl": _by_argument(1, _SET_SIGNAL_OWNER_OR_LEASE, _DENY, _ALLOW),
        "ioctl": _by_argument(1, _HARMLESS_IOCTLS, _ALLOW, _ERRNO | errno.ENOTTY),
        "prlimit64": _by_argument(0, (0,), _ALLOW, _DENY),
    }
    steps = [
        (_LOAD, 0, 0, _ARCHITECTURE),
        (_IF_EQUAL, 1, 0, architecture),
        _returns(_KILL),
        (_LOAD, 0, 0, _NUMBER),
    ]
    for table, action in (
        (_ALLOWED, _ALLOW),
        (_IGNORED, _ERRNO),
        (_REFUSED, _DENY),
        (_CONDITIONAL, _DENY),
    ):
        for entry in (entry.split(":") for entry in table.split()):
            if entry[column]:
                rule = rules.get(entry[0], [_returns(action)])
                steps += [(_IF_EQUAL, 0, len(rule), int(entry[column])), *rule]
    # "No such call" makes the C library fall back from a newer call, such as clone3, to an older.
    steps.append(_returns(_ERRNO | errno.ENOSYS))
    return b"".join(struct.pack("HBBI", *step) for step in steps)


def _returns(action: int) -> Step:
    return _RETURN, 0, 0, action


def _by_argument(
    index: int, values: tuple[int, ...], among: int, otherwise: int, mask: int = 0xFFFFFFFF
) -> list[Step]:
    tests = [(_IF_EQUAL, len(values) - place, 0, value) for place, value in enumerate(values)]
    return [
        (_LOAD, 0, 0, _ARGUMENTS + 8 * index),
        (_AND, 0, 0, mask),
        *tests,
        _returns(otherwise),
        _returns(among),
    ]
