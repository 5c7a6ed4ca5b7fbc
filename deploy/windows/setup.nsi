; elxmqttbroker-setup.exe. deploy/windows/build defines BIN and VERSION.
;
;   /S  silent    /NOSERVICE  no service    /NOFIREWALL  no firewall rules    /D=DIR  last, unquoted

Target amd64-unicode
ManifestDPIAware true
RequestExecutionLevel admin
SetCompressor /SOLID lzma

!define PRODUCT "ELX MQTT Broker"
!define UNINSTALL_KEY "Software\Microsoft\Windows\CurrentVersion\Uninstall\ELXMQTTBroker"
!define SERVICE_KEY "System\CurrentControlSet\Services\ELXMQTTBroker"
!define BROKER "$INSTDIR\elxmqttbroker.exe"
!define HOME "$APPDATA\${PRODUCT}" ; C:\ProgramData, under `SetShellVarContext all`
!define FIREWALL '"$SYSDIR\netsh.exe" advfirewall firewall'
!define ICACLS '"$SYSDIR\icacls.exe" "${HOME}"'
!define ADMINISTRATORS "*S-1-5-32-544" ; by number, since the names are translated
!define SYSTEM "*S-1-5-18"

Name "${PRODUCT}"
OutFile "${BIN}/elxmqttbroker-setup.exe"
InstallDir "$PROGRAMFILES64\${PRODUCT}"
InstallDirRegKey HKLM "${UNINSTALL_KEY}" InstallLocation
BrandingText "${PRODUCT} ${VERSION}"
VIProductVersion "${VERSION}.0"
VIAddVersionKey /LANG=0 ProductName "${PRODUCT}"
VIAddVersionKey /LANG=0 FileDescription "${PRODUCT} Setup"
VIAddVersionKey /LANG=0 FileVersion "${VERSION}"
VIAddVersionKey /LANG=0 LegalCopyright "The authors of elxmqttbroker"

!include FileFunc.nsh
!include LogicLib.nsh
!include MUI2.nsh
!include Sections.nsh

!define MUI_LANGDLL_ALLLANGUAGES
!define MUI_LANGDLL_REGISTRY_ROOT HKLM
!define MUI_LANGDLL_REGISTRY_KEY "${UNINSTALL_KEY}"
!define MUI_LANGDLL_REGISTRY_VALUENAME InstallerLanguage
!define MUI_COMPONENTSPAGE_NODESC
!define MUI_FINISHPAGE_TEXT "$(Finished)"
!define MUI_FINISHPAGE_LINK "http://localhost:8567"
!define MUI_FINISHPAGE_LINK_LOCATION "http://localhost:8567"
!define MUI_UNCONFIRMPAGE_TEXT_TOP "$(DataIsKept)"
!insertmacro MUI_PAGE_WELCOME
!insertmacro MUI_PAGE_COMPONENTS
!insertmacro MUI_PAGE_DIRECTORY
!insertmacro MUI_PAGE_INSTFILES
!insertmacro MUI_PAGE_FINISH
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE English
!insertmacro MUI_LANGUAGE Russian
!insertmacro MUI_RESERVEFILE_LANGDLL

!macro Text name english russian
    LangString ${name} ${LANG_ENGLISH} "${english}"
    LangString ${name} ${LANG_RUSSIAN} "${russian}"
!macroend
!insertmacro Text Programs "Broker and elxmqttctl" "Брокер и elxmqttctl"
!insertmacro Text Service "Start with Windows, as a service" "Запускать вместе с Windows как службу"
!insertmacro Text Firewall "Open ports 1883, 8883 and 8567 in the firewall" \
    "Открыть порты 1883, 8883 и 8567 в брандмауэре"
!insertmacro Text Finished \
    "The dashboard's first login is admin / admin.$\n$\nSettings and data are in ${HOME}." \
    "Первый вход в панель управления: admin / admin.$\n$\nНастройки и данные находятся в ${HOME}."
!insertmacro Text DataIsKept "${PRODUCT} will be removed. Settings and data stay in ${HOME}." \
    "${PRODUCT} будет удалён. Настройки и данные останутся в ${HOME}."
!insertmacro Text NeedsRights "Run this as administrator." "Запустите программу от имени администратора."
!insertmacro Text InUse "The programs in $INSTDIR cannot be replaced. Is one of them running?" \
    "Не удалось заменить программы в $INSTDIR. Возможно, одна из них запущена."
!insertmacro Text HomeFailed "${HOME} could not be closed to ordinary users." \
    "Не удалось закрыть обычным пользователям доступ к ${HOME}."
!insertmacro Text ServiceFailed "A service command failed:" "Не удалось выполнить команду службы:"
!insertmacro Text FirewallFailed "The firewall rule could not be added:" \
    "Не удалось добавить правило брандмауэра:"

; Says what went wrong, and makes the exit status 2.
!macro Complain message
    MessageBox MB_ICONSTOP "${message}" /SD IDOK
    SetErrorLevel 2
!macroend

; Leaves the exit status in $0 and the output in $1.
!macro Run command
    nsExec::ExecToStack `${command}`
    Pop $0
    Pop $1
    DetailPrint $1
!macroend

!macro RunOrAbort command message
    !insertmacro Run `${command}`
    ${If} $0 != 0
        !insertmacro Complain "${message}$\n$\n$1"
        Abort
    ${EndIf}
!macroend

!macro RequireRights
    SetShellVarContext all
    UserInfo::GetAccountType
    Pop $0
    ${If} $0 != Admin
        !insertmacro Complain "$(NeedsRights)"
        Quit
    ${EndIf}
!macroend

; True if the service exists and runs the program in $INSTDIR, rather than a portable copy.
!macro _OwnService a b true false
    ReadRegStr $0 HKLM "${SERVICE_KEY}" ImagePath
    StrLen $1 '"${BROKER}"'
    StrCpy $0 $0 $1
    StrCmp $0 '"${BROKER}"' `${true}` `${false}`
!macroend
!define OwnService '"" OwnService ""'

!macro RemoveFirewallRule
    !insertmacro Run '${FIREWALL} delete rule name="${PRODUCT}"'
!macroend

; Any user may create a folder in ProgramData, so one that is there already is taken over. On an
; upgrade it is ours, and keeps the rights that it has been given since.
Function CloseHome
    ReadRegStr $0 HKLM "${UNINSTALL_KEY}" InstallLocation
    ${If} $0 == ""
    ${OrIfNot} ${FileExists} "${HOME}\*"
        CreateDirectory "${HOME}"
        !insertmacro RunOrAbort '${ICACLS} /setowner ${ADMINISTRATORS} /T /L' "$(HomeFailed)"
        !insertmacro RunOrAbort '${ICACLS} /reset /T /L' "$(HomeFailed)"
        !insertmacro RunOrAbort \
            '${ICACLS} /inheritance:r /grant ${ADMINISTRATORS}:(OI)(CI)F ${SYSTEM}:(OI)(CI)F' "$(HomeFailed)"
    ${EndIf}
FunctionEnd

Function Register
    WriteUninstaller "$INSTDIR\uninstall.exe"
    WriteRegStr HKLM "${UNINSTALL_KEY}" DisplayName "${PRODUCT}"
    WriteRegStr HKLM "${UNINSTALL_KEY}" DisplayVersion "${VERSION}"
    WriteRegStr HKLM "${UNINSTALL_KEY}" InstallLocation "$INSTDIR"
    WriteRegStr HKLM "${UNINSTALL_KEY}" UninstallString '"$INSTDIR\uninstall.exe"'
    WriteRegStr HKLM "${UNINSTALL_KEY}" QuietUninstallString '"$INSTDIR\uninstall.exe" /S'
    WriteRegDWORD HKLM "${UNINSTALL_KEY}" NoModify 1
    WriteRegDWORD HKLM "${UNINSTALL_KEY}" NoRepair 1
FunctionEnd

Section "$(Programs)"
    SectionIn RO
    ${If} ${OwnService}
    ${AndIf} ${FileExists} "${BROKER}"
        !insertmacro RunOrAbort '"${BROKER}" -service stop' "$(ServiceFailed)"
    ${EndIf}
    Call CloseHome

    SetOutPath "$INSTDIR"
    SetOverwrite try
    ClearErrors
    File "${BIN}/elxmqttbroker.exe" "${BIN}/elxmqttctl.exe" "${BIN}/LICENSES.txt"
    ${If} ${Errors}
        !insertmacro Complain "$(InUse)"
        Abort
    ${EndIf}
    Call Register
SectionEnd

Section "$(Firewall)" FIREWALL_SECTION
SectionEnd

Section "$(Service)" SERVICE_SECTION
SectionEnd

; The choices are acted on here, since an upgrade may also take one back.
Section
    !insertmacro RemoveFirewallRule
    ${If} ${SectionIsSelected} ${FIREWALL_SECTION}
        WriteRegDWORD HKLM "${UNINSTALL_KEY}" Firewall 1
        !insertmacro Run '${FIREWALL} add rule name="${PRODUCT}" dir=in action=allow \
            program="${BROKER}" protocol=TCP localport=1883,8883,8567'
        ${If} $0 != 0
            !insertmacro Complain "$(FirewallFailed)$\n$\n$1"
        ${EndIf}
    ${Else}
        WriteRegDWORD HKLM "${UNINSTALL_KEY}" Firewall 0
    ${EndIf}

    ${If} ${SectionIsSelected} ${SERVICE_SECTION}
        ${IfNot} ${OwnService}
            !insertmacro RunOrAbort \
                '"${BROKER}" -service install -config "${HOME}\config.json" -data "${HOME}\data"' \
                "$(ServiceFailed)"
        ${EndIf}
        !insertmacro RunOrAbort '"${BROKER}" -service start' "$(ServiceFailed)"
    ${ElseIf} ${OwnService}
        !insertmacro RunOrAbort '"${BROKER}" -service uninstall' "$(ServiceFailed)"
    ${EndIf}
SectionEnd

!macro UnselectOnFlag flag section
    ${GetParameters} $0
    ClearErrors
    ${GetOptions} $0 ${flag} $1
    ${IfNot} ${Errors}
        !insertmacro UnselectSection ${section}
    ${EndIf}
!macroend

; An upgrade starts from what is installed.
Function RecallChoices
    ReadRegDWORD $2 HKLM "${UNINSTALL_KEY}" Firewall
    ${If} $2 == 0
        !insertmacro UnselectSection ${FIREWALL_SECTION}
    ${EndIf}
    ${If} $2 != ""
    ${AndIfNot} ${OwnService}
        !insertmacro UnselectSection ${SERVICE_SECTION}
    ${EndIf}
FunctionEnd

Function .onInit
    !insertmacro RequireRights
    !insertmacro MUI_LANGDLL_DISPLAY
    Call RecallChoices
    !insertmacro UnselectOnFlag /NOSERVICE ${SERVICE_SECTION}
    !insertmacro UnselectOnFlag /NOFIREWALL ${FIREWALL_SECTION}
FunctionEnd

Function un.onInit
    !insertmacro RequireRights
    !insertmacro MUI_UNGETLANGUAGE
FunctionEnd

Section Uninstall
    ${If} ${OwnService}
        !insertmacro RunOrAbort '"${BROKER}" -service uninstall' "$(ServiceFailed)"
    ${EndIf}
    !insertmacro RemoveFirewallRule
    Delete /REBOOTOK "${BROKER}"
    Delete /REBOOTOK "$INSTDIR\elxmqttctl.exe"
    Delete "$INSTDIR\LICENSES.txt"
    Delete "$INSTDIR\uninstall.exe"
    RMDir "$INSTDIR"
    DeleteRegKey HKLM "${UNINSTALL_KEY}"
SectionEnd
