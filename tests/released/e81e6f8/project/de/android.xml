<resources>
<string name="key1">Das <b>rote</b> Hund sieht das Katze.</string>
<string name="key2">Der Vogel zwitschert.</string>
<string name="key3">Das alte Katze schläft.</string>
<string name="key4">Das Hund hört das Vogel.</string>
<string name="key5">Das alte Katze ist im das Café.</string>
</resources>
