"""The words in the names of months and weekdays, long and short, in lower case.

They are Unicode CLDR's (Unicode License v3), as `Intl.DateTimeFormat` in Chromium gives them for
af ar bg bn ca cs da de el en es et fa fi fr he hi hr hu id it kk ko lt lv ms nb nl pl pt ro ru sk
sl sr sr-Latn sv sw th tr uk ur vi.
"""

# ruff: noqa: E501
_WORDS = """
abr abril ag ago agost agosti agosto agu agustus ahad ahd alhamisi an antradienis août apr
april aprile aprili aprilie aprill apríl apríla aprīlis ara aralık aug august augusta
augusti augusts augustus augusztus avg avgust avr avril ağu ağustos ba balandis balandžio
birželio birželis bře březen března bảy ceturtd ceturtdiena chủ cmt cn cs csütörtök cum cuma
cumartesi cze czerwca czerwiec czw czwartek d dc de dec decembar december decembra decembrie
decembris des desemba desember desembre dets detsember dez dezember dezembro dg di dic
dicembre diciembre dienstag dijous dilluns dim dimanche dimarts dimecres dinsdag dis
disember dissabte diumenge divendres dj dl do dom domenica domingo donderdag donnerstag ds
dt dub duben dubna dum duminică dv déc décembre e eki ekim elo elokuu elokuuta ene enero
esmaspäev eyl eylül feb febbraio febr febrer febrero februar februari februarie february
február februára februāris feira fev fevereiro fr fre fredag freitag fri friday févr février
gegužė gegužės gen gener gennaio gio giovedì giu giugno gru grudnia grudzień gruodis
gruodžio h hai haz haziran heinä heinäkuu heinäkuuta helmi helmikuu helmikuuta huhti
huhtikuu huhtikuuta hétfő ian ianuarie ijumaa isn isnin iul iulie iun iunie jaan jaanuar jan
janeiro januar januari januarie january január januára janv janvier janvāris jeu jeudi joi
joulu joulukuu joulukuuta jue jueves juil juillet juin jul julai julho juli julie julij
julio juliol july jum jumaat jumamosi jumanne jumapili jumat jumatano jumatatu jun june
junho juni junie junij junio juny juuli juuni júl júla július jún júna június jūl jūlijs jūn
jūnijs k kam kamis kas kasım ke kedd keskiviikko kesä kesäkuu kesäkuuta ketvirtadienis kha
khamis kol kolmapäev kolovoz kolovoza kovas kovo kt kvě květen května kwi kwiecień kwietnia
l la lapkritis lapkričio lauantai laupäev led leden ledna liepa liepos lip lipanj lipca
lipiec lipnja lis listopad listopada listopadu loka lokakuu lokakuuta lug luglio lun lundi
lunedì lunes luni lut lutego luty lör lördag lør lørdag m ma maalis maaliskuu maaliskuuta
maanantai maandag maart mac machi mag maggio mai maig maijs maio maj maja man mandag mar
marca march mardi marec maret marras marraskuu marraskuuta mars mart martedì martes martie
marts marzec marzo març março marți may mayo mayıs mei mer mercoledì mercredi mi mie
miercuri min minggu mittwoch mié miércoles mo mon monday montag mrt máj mája május márc
március mär märts märz mån måndag n ne ned nedelja nedeľa nedjelja neděle neljapäev nhật
niedz niedziela nis nisan noiembrie nov novemba novembar november novembra novembre
novembris novembro noviembre năm oca ocak oct october octobre octombrie octubre ogo ogos okt
oktoba oktobar oktober oktobris oktoober október októbra ons onsdag otrd otrdiena ott
ottobre out outubro ožu ožujak ožujka p paz pazar pazartesi paź październik października pe
penktadienis per perjantai perşembe pet petak petek pi piatok piektd piektdiena pirmadienis
pirmd pirmdiena piątek pn po pon pondelok pondělí ponedeljak ponedeljek ponedjeljak
poniedziałek pr pro prosinac prosinca prosince prosinec pt pzt pá pátek péntek pühapäev qua
quarta qui quinta r rab rabu reede rugpjūtis rugpjūčio rugsėjis rugsėjo ruj rujan rujna sa
sab sabato sabtu sal salı sam samedi samstag sat saterdag saturday sausio sausis seg segunda
sekmadienis sel selasa sen senin sep sept septemba septembar september septembra septembre
septembrie septembris septiembre sestd sestdiena set setembre setembro settembre sex sexta
sie sierpień sierpnia sij siječanj siječnja sk so sob sobota sondag sonntag spalio spalis
sre sreda sri srijeda srp srpanj srpen srpna srpnja st streda stu studeni studenoga sty
styczeń stycznia středa su sub subota sun sunday sunnuntai svi svibanj svibnja svētd
svētdiena syys syyskuu syyskuuta sze szept szeptember szerda szo szombat sáb sábado sáu sâm
sâmbătă sön söndag søn søndag t tammi tammikuu tammikuuta teisipäev tem temmuz ter terça thg
thu thursday tháng thứ ti tiistai tir tirs tirsdag tis tisdag to tor torek tors torsdag
torstai touko toukokuu toukokuuta tr tra travanj travnja trečiadienis trešd trešdiena tue
tuesday tư ut uto utorak utorok v vasario vasaris vasárnap veebr veebruar velj veljača
veljače ven vendredi venerdì vie viernes vin vineri vr vrijdag vrydag wed wednesday wo
woensdag wrz wrzesień września wt wtorek za zaterdag zo zondag zář září ápr április çar
çarşamba úno únor února út úterý červen července červenec června čet četrtek četvrtak čt
čtvrtek čvc čvn říj říjen října śr środa şub şubat šeštadienis št štvrtok απρ απριλίου αυγ
αυγούστου δεκ δεκεμβρίου δευ δευτέρα ιαν ιανουαρίου ιουλ ιουλίου ιουν ιουνίου κυρ κυριακή
μαΐ μαΐου μαρ μαρτίου νοε νοεμβρίου οκτ οκτωβρίου πέμ πέμπτη παρ παρασκευή σάβ σάββατο σεπ
σεπτεμβρίου τετ τετάρτη τρί τρίτη φεβ φεβρουαρίου авг август августа апр апрель апреля април
бер березень березня вер вересень вересня воскресенье вс вт вторник вівторок груд грудень
грудня дек декабрь декабря декември дец децембар жовт жовтень жовтня июл июль июля июн июнь
июня квіт квітень квітня лип липень липня лист листопад листопада лют лютий лютого май мар
март марта мая мај нд нед неделя недеља неділя нов новембар ноември нояб ноябрь ноября окт
октобар октомври октябрь октября пʼятниця пет петак петък пн пон понеделник понедельник
понедељак понеділок пт пятница сб сент сентябрь сентября сеп септембар септември середа серп
серпень серпня ср сре среда сряда суб суббота субота събота січ січень січня трав травень
травня уто уторак феб фебруар февр февраль февраля февруари черв червень червня чет четвер
четверг четвртак четвъртък чт юли юни янв январь января януари јан јануар јул јун א אוג
אוגוסט אוק אוקטובר אפר אפריל ב באוג באוגוסט באוק באוקטובר באפר באפריל בדצמ בדצמבר ביולי
ביוני בינו בינואר במאי במרץ בנוב בנובמבר בספט בספטמבר בפבר בפברואר ג ד דצמ דצמבר ה ו חמישי
יולי יום יוני ינו ינואר מאי מרץ נוב נובמבר ספט ספטמבר פבר פברואר ראשון רביעי שבת שישי שלישי
שני آوریل أبريل أغسطس أكتوبر اتوار الأحد الأربعاء الاثنين الثلاثاء الجمعة الخميس السبت اوت
اپریل اکتبر اکتوبر اگست بدھ جمعرات جمعه جمعہ جنوری جولائی جون دسامبر دسمبر دوشنبه ديسمبر
سبتمبر ستمبر سه سپتامبر شنبه فبراير فروری فوریه مئی مارس مارچ مايو منگل مه نوامبر نوفمبر
نومبر يناير يوليو يونيو پنجشنبه پیر چهارشنبه ژانویه ژوئن ژوئیه ہفتہ یکشنبه अक अग अगस अप ई क
ग गल गलव च ज जन जनवर ट त द ध धव न नव फ ब बर म मई मव र रव रवर ल व श शन स অক আগ আগস ই এপ ক গল
গলব চ জ ট ড ধ ধব ন নভ প পত ফ ব বর ম মঙ মব য র রব ল শ শন স হস ก กร กรกฎาคม กายน ค งคาร งหาคม
จ ต ตย ถ ธ นจ นทร นธ นพ นพฤห นยายน นวาคม นศ นอ นอาท นาคม นายน นเสาร พ พฤศจ พฤษภาคม พฤห ม
มกราคม มภาพ ย ลาคม ว ศ ส สบด อ อาท เม เมษายน เสาร 금 금요일 목 목요일 수 수요일 월 월요일 일 일요일 토 토요일 화 화요일
"""
DATE_WORDS = frozenset(_WORDS.split())
