#include "common/platform/security.h"

#include <aclapi.h>
#include <sddl.h>
#include <stdlib.h>

#include "common/base/mem.h"
#include "common/platform/os.h"

union account {
    TOKEN_USER token;
    TOKEN_OWNER objects;
    char room[sizeof(TOKEN_USER) + SECURITY_MAX_SID_SIZE];
};

static uv_once_t once = UV_ONCE_INIT;
static union account self;
static union account creator; /* who owns what this process creates: that user, or a group */
static PSID service;
static SECURITY_ATTRIBUTES private = { .nLength = sizeof private };

static bool read_account(HANDLE process, TOKEN_INFORMATION_CLASS which, union account *out)
{
    HANDLE token;
    DWORD size;
    if (!OpenProcessToken(process, TOKEN_QUERY, &token))
        return false;
    bool known = GetTokenInformation(token, which, out, sizeof *out, &size);
    CloseHandle(token);
    return known;
}

/* These calls fail only for want of memory, and going on without them would open everything. */
static void learn_accounts(void)
{
    char *user = NULL;
    if (read_account(GetCurrentProcess(), TokenUser, &self) &&
        read_account(GetCurrentProcess(), TokenOwner, &creator))
        ConvertSidToStringSidA(self.token.User.Sid, &user);
    char *rules = mem_printf("D:P(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)(A;OICI;FA;;;%s)(A;OICI;FA;;;%s)",
                             WINDOWS_SERVICE_SID, (char *)mem_checked(user));
    ConvertStringSecurityDescriptorToSecurityDescriptorA(rules, SDDL_REVISION_1,
                                                         &private.lpSecurityDescriptor, NULL);
    ConvertStringSidToSidA(WINDOWS_SERVICE_SID, &service);
    mem_checked(private.lpSecurityDescriptor);
    mem_checked(service);
    free(rules);
    LocalFree(user);
}

SECURITY_ATTRIBUTES *windows_private(void)
{
    uv_once(&once, learn_accounts);
    return &private;
}

bool windows_owner_is_trusted(HANDLE object)
{
    uv_once(&once, learn_accounts);
    PSID owner = NULL;
    PSECURITY_DESCRIPTOR storage = NULL;
    GetSecurityInfo(object, SE_KERNEL_OBJECT, OWNER_SECURITY_INFORMATION, &owner, NULL, NULL, NULL,
                    &storage);
    bool trusted =
        owner && (EqualSid(owner, self.token.User.Sid) || EqualSid(owner, creator.objects.Owner) ||
                  EqualSid(owner, service) || IsWellKnownSid(owner, WinBuiltinAdministratorsSid) ||
                  IsWellKnownSid(owner, WinLocalSystemSid));
    LocalFree(storage);
    return trusted;
}

bool windows_is_own_process(DWORD id)
{
    uv_once(&once, learn_accounts);
    HANDLE process = OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, FALSE, id);
    if (!process)
        return false;
    union account other;
    bool own = read_account(process, TokenUser, &other) &&
               EqualSid(other.token.User.Sid, self.token.User.Sid);
    CloseHandle(process);
    return own;
}
