// Prints how many bytes of its alternate stack each kind of handler used.
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <new>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile sink;

extern "C" __attribute__((noinline)) void watched();

void watched()
{
	sink = nullptr;
	sink = nullptr;
}

static void calls_watched(int)
{
	watched();
	sink = nullptr;
}

static void calls_malloc(int)
{
	free(sink = realloc(sink = malloc(10), 20));
}

static void calls_new(int)
{
	delete[] static_cast<char *>(sink = new char[10]);
}

static void calls_nothrow_new(int)
{
	delete[] static_cast<char *>(sink = new (std::nothrow) char[10]);
}

static void starts_program(int)
{
	if (!_Fork() && execl("/no/such/program", "program", nullptr))
		_exit(0);
	wait(nullptr);
	execl("/etc/passwd", "passwd", nullptr);
}

int main()
{
	// It lies within the main stack, as many do.
	unsigned char stack[1 << 16];
	stack_t alternate = { stack, 0, sizeof(stack) };
	sigaltstack(&alternate, nullptr);
	calls_malloc(0);
	for (auto handler :
	     { calls_watched, calls_malloc, calls_new, calls_nothrow_new, starts_program }) {
		struct sigaction action = {};
		action.sa_handler = handler;
		action.sa_flags = SA_ONSTACK;
		sigaction(SIGUSR1, &action, nullptr);
		memset(stack, 0xa5, sizeof(stack));
		raise(SIGUSR1);
		size_t untouched = 0;
		while (stack[untouched] == 0xa5)
			untouched++;
		printf("%zu\n", sizeof(stack) - untouched);
	}
	alternate.ss_flags = SS_DISABLE;
	return sigaltstack(&alternate, nullptr);
}
