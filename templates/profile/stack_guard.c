/* What -fstack-protector needs, without the C library's report of a failure. */
unsigned long __stack_chk_guard;

void __stack_chk_fail(void)
{
    __builtin_trap();
}
