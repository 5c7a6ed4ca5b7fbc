/* The service's files. It runs as NT SERVICE\ELXMQTTBroker, a virtual account that has no password
 * and no rights but those given here. */
#include "deploy/launcher/winservice_rights.h"

#include <aclapi.h>
#include <sddl.h>
#include <stdlib.h>

#include "common/platform/file.h"
#include "common/platform/os.h"
#include "common/platform/security.h"
#include "common/platform/text.h"

#define READING (FILE_GENERIC_READ | FILE_GENERIC_EXECUTE)
#define CHANGING (FILE_GENERIC_READ | FILE_GENERIC_WRITE | FILE_GENERIC_EXECUTE | DELETE)

/* Any user may create a folder in ProgramData, and so choose the broker's password beforehand. */
static bool check_owner(const char *path, struct fault *fault)
{
    wchar_t *wide = windows_widen(path);
    HANDLE file = CreateFileW(wide, READ_CONTROL, 0, NULL, OPEN_EXISTING,
                              FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT, NULL);
    DWORD error = GetLastError();
    free(wide);
    if (file == INVALID_HANDLE_VALUE)
        return error == ERROR_FILE_NOT_FOUND || windows_fail(fault, error, "cannot open %s", path);
    DWORD features = FILE_PERSISTENT_ACLS; /* FAT has no owners */
    GetVolumeInformationByHandleW(file, NULL, 0, NULL, NULL, &features, NULL, 0);
    bool trusted = !(features & FILE_PERSISTENT_ACLS) || windows_owner_is_trusted(file);
    CloseHandle(file);
    return trusted || fault_set(fault, FAULT_FORBIDDEN,
                                "%s belongs to another user; remove it, or check what it holds and "
                                "take ownership of it",
                                path);
}

static bool grant(const char *path, DWORD rights, DWORD inheritance, struct fault *fault)
{
    PSID account = NULL;
    ConvertStringSidToSidA(WINDOWS_SERVICE_SID, &account);
    EXPLICIT_ACCESSW rule = { rights, GRANT_ACCESS, inheritance, { 0 } };
    BuildTrusteeWithSidW(&rule.Trustee, account);

    wchar_t *wide = windows_widen(path);
    PSECURITY_DESCRIPTOR storage = NULL;
    ACL *before = NULL, *after = NULL;
    DWORD error = GetNamedSecurityInfoW(wide, SE_FILE_OBJECT, DACL_SECURITY_INFORMATION, NULL, NULL,
                                        &before, NULL, &storage);
    /* With no list at all, as on FAT, everyone has every right already. */
    if (!error && before)
        error = SetEntriesInAclW(1, &rule, before, &after);
    if (!error && before)
        error = SetNamedSecurityInfoW(wide, SE_FILE_OBJECT, DACL_SECURITY_INFORMATION, NULL, NULL,
                                      after, NULL);
    LocalFree(after);
    LocalFree(storage);
    LocalFree(account);
    free(wide);
    return !error || windows_fail(fault, error, "cannot give the service its rights to %s", path);
}

static bool provide_directory(const char *path, struct fault *fault)
{
    return file_make_private_directory(path, fault) && check_owner(path, fault);
}

static bool inherits_rights(const char *path)
{
    wchar_t *wide = windows_widen(path);
    PSECURITY_DESCRIPTOR rights = NULL;
    SECURITY_DESCRIPTOR_CONTROL control = 0;
    DWORD revision;
    if (GetNamedSecurityInfoW(wide, SE_FILE_OBJECT, DACL_SECURITY_INFORMATION, NULL, NULL, NULL,
                              NULL, &rights) == ERROR_SUCCESS)
        GetSecurityDescriptorControl(rights, &control, &revision);
    LocalFree(rights);
    free(wide);
    return !(control & SE_DACL_PROTECTED);
}

/* Rights that were set on the directory itself are somebody's choice, and stay. */
static bool provide_closed_directory(const char *path, struct fault *fault)
{
    if (!provide_directory(path, fault))
        return false;
    int error = inherits_rights(path) ? os_make_private(path) : 0;
    return !error ||
           fault_set(fault, FAULT_UNAVAILABLE, "cannot protect %s: %s", path, uv_strerror(error));
}

/* The service replaces config.json, and writes its log beside that. It could therefore name any
 * directory as runDir, and so gets no rights to one that exists. */
bool winservice_provide_files(const char *program, const struct config *config, struct fault *fault)
{
    char *home = file_path_directory(config->path);
    bool ok = provide_directory(home, fault) && check_owner(config->path, fault) &&
              provide_closed_directory(config->data_dir, fault) &&
              provide_directory(config->run_dir, fault) &&
              grant(home, CHANGING, SUB_OBJECTS_ONLY_INHERIT | INHERIT_NO_PROPAGATE, fault) &&
              grant(config->data_dir, CHANGING, SUB_CONTAINERS_AND_OBJECTS_INHERIT, fault) &&
              grant(program, READING, NO_INHERITANCE, fault);
    free(home);
    return ok;
}

bool winservice_protect(const char *config_path, struct fault *fault)
{
    char *home = file_path_directory(config_path);
    bool ok = provide_closed_directory(home, fault) && check_owner(config_path, fault);
    free(home);
    return ok;
}
