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

Var Installed ; the directory of an earlier installation, or empty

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
!define MUI_PAGE_CUSTOMFUNCTION_PRE SkipOnUpgrade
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
    "The dashboard's first login is admin / admin. Change it at once.$\n$\nSettings and data are in ${HOME}." \
    "Первый вход в панель управления: admin / admin. Сразу смените пароль.$\n$\nНастройки и данные находятся в ${HOME}."
!insertmacro Text DataIsKept "${PRODUCT} will be removed. Settings and data stay in ${HOME}." \
    "${PRODUCT} будет удалён. Настройки и данные останутся в ${HOME}."
!insertmacro Text NeedsRights "Run this as administrator." "Запустите программу от имени администратора."
!insertmacro Text InUse "The programs in $INSTDIR cannot be changed. Is one of them running?" \
    "Не удалось изменить программы в $INSTDIR. Возможно, одна из них запущена."
!insertmacro Text Elsewhere "${PRODUCT} is installed in $Installed. To move it, uninstall it first." \
    "${PRODUCT} установлен в $Installed. Чтобы перенести его, сначала удалите программу."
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

Function SkipOnUpgrade
    ${If} $Installed != ""
        Abort
    ${EndIf}
FunctionEnd

; A program that is running cannot be opened for writing.
!macro RequireReplaceable file
    ${If} ${FileExists} "$INSTDIR\${file}"
        ClearErrors
        FileOpen $0 "$INSTDIR\${file}" a
        ${If} ${Errors}
            Call GiveUpInUse
        ${EndIf}
        FileClose $0
    ${EndIf}
!macroend

; A failed upgrade must not leave the broker stopped.
Function GiveUpInUse
    ${If} ${OwnService}
        !insertmacro Run '"${BROKER}" -service start'
    ${EndIf}
    !insertmacro Complain "$(InUse)"
    Abort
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
    ${If} $Installed != ""
    ${AndIf} $Installed != $INSTDIR
        !insertmacro Complain "$(Elsewhere)"
        Abort
    ${EndIf}
    ${If} ${OwnService}
    ${AndIf} ${FileExists} "${BROKER}"
        !insertmacro RunOrAbort '"${BROKER}" -service stop' "$(ServiceFailed)"
    ${EndIf}
    !insertmacro RequireReplaceable elxmqttbroker.exe
    !insertmacro RequireReplaceable elxmqttctl.exe

    SetOutPath "$INSTDIR"
    SetOverwrite try
    ClearErrors
    File "${BIN}/elxmqttbroker.exe" "${BIN}/elxmqttctl.exe" "${BIN}/LICENSES.txt"
    ${If} ${Errors}
        Call GiveUpInUse
    ${EndIf}
    Call Register
    ${IfNot} ${OwnService} ; the folder of one that exists has passed, perhaps for another administrator
        !insertmacro RunOrAbort '"${BROKER}" -service protect -config "${HOME}\config.json"' "$(HomeFailed)"
    ${EndIf}
SectionEnd

Section "$(Firewall)" FIREWALL_SECTION
SectionEnd

Section "$(Service)" SERVICE_SECTION
SectionEnd

; The choices are acted on here, since an upgrade may also take one back.
Section
    ReadRegDWORD $2 HKLM "${UNINSTALL_KEY}" Firewall
    ${IfNot} ${SectionIsSelected} ${FIREWALL_SECTION}
        !insertmacro RemoveFirewallRule
        WriteRegDWORD HKLM "${UNINSTALL_KEY}" Firewall 0
    ${ElseIf} $2 != 1 ; a rule that is there may have been narrowed since
        !insertmacro Run '${FIREWALL} add rule name="${PRODUCT}" dir=in action=allow \
            program="${BROKER}" protocol=TCP localport=1883,8883,8567'
        ${If} $0 == 0
            WriteRegDWORD HKLM "${UNINSTALL_KEY}" Firewall 1
        ${Else}
            !insertmacro Complain "$(FirewallFailed)$\n$\n$1"
        ${EndIf}
    ${EndIf}

    ${If} ${SectionIsSelected} ${SERVICE_SECTION}
        WriteRegDWORD HKLM "${UNINSTALL_KEY}" Service 1
        ${IfNot} ${OwnService}
            !insertmacro RunOrAbort \
                '"${BROKER}" -service install -config "${HOME}\config.json" -data "${HOME}\data"' \
                "$(ServiceFailed)"
        ${EndIf}
        !insertmacro RunOrAbort '"${BROKER}" -service start' "$(ServiceFailed)"
    ${Else}
        WriteRegDWORD HKLM "${UNINSTALL_KEY}" Service 0
        ${If} ${OwnService}
            !insertmacro RunOrAbort '"${BROKER}" -service uninstall' "$(ServiceFailed)"
        ${EndIf}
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

; An upgrade leaves out what was declined, unless the service has been installed by hand since.
Function RecallChoices
    ReadRegDWORD $2 HKLM "${UNINSTALL_KEY}" Firewall
    ${If} $2 == 0
        !insertmacro UnselectSection ${FIREWALL_SECTION}
    ${EndIf}
    ReadRegDWORD $2 HKLM "${UNINSTALL_KEY}" Service
    ${If} $2 == 0
    ${AndIfNot} ${OwnService}
        !insertmacro UnselectSection ${SERVICE_SECTION}
    ${EndIf}
FunctionEnd

Function .onInit
    !insertmacro RequireRights
    !insertmacro MUI_LANGDLL_DISPLAY
    ReadRegStr $Installed HKLM "${UNINSTALL_KEY}" InstallLocation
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
    ; Deleting at the next boot instead would also take the programs of a later install.
    ClearErrors
    Delete "${BROKER}"
    Delete "$INSTDIR\elxmqttctl.exe"
    ${If} ${Errors}
        !insertmacro Complain "$(InUse)"
        Abort
    ${EndIf}
    !insertmacro RemoveFirewallRule
    Delete "$INSTDIR\LICENSES.txt"
    Delete "$INSTDIR\uninstall.exe"
    RMDir "$INSTDIR"
    DeleteRegKey HKLM "${UNINSTALL_KEY}"
SectionEnd
